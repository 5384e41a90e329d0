// A tensor that is the same for every sample, such as the embeddings of positions.
#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

Value parameter(ForwardBuilder& net, const Layer& layer, Inputs /*inputs*/) {
  const Shape shape = layer.integers("shape");
  if (std::ranges::min(shape) < 1 || shape.size() > kMostAxes)
    net.fail(std::format("shape must be up to {} sizes", kMostAxes));
  const Initial initial{.centre = static_cast<float>(layer.real("mean")), .spread = spread_of(layer.real("deviation"))};
  const TensorId tensor =
      net.add_lasting("values", shape, layer.flag("trains") ? Role::parameter : Role::constant, initial);
  return {.tensor = tensor, .shape = shape, .order = plain_order(shape.size()), .is_batched = false};
}

}  // namespace

std::vector<LayerKind> parameter_kinds() {
  using enum Key::Form;
  return {{"parameter",
           {{"shape", indices}, {"mean", number, 0}, {"deviation", number, 0.02}, {"trains", flag, 1}},
           parameter,
           0,
           0}};
}

}  // namespace trainsoak
