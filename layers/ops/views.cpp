// Other ways to see the same elements. They cost a copy only where the stored order cannot serve.
#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

Value as_shape(ForwardBuilder& net, const Value& x, const Shape& shape) {
  const std::optional<Value> view = x.reshaped(shape);
  return view ? *view : net.laid_out(x, plain_order(x.shape.size())).reshaped(shape).value();
}

// An image is flattened as it is stored, which only reorders the next layer's weights.
Value flatten(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  Value x = inputs[0].is_image ? net.as_image(inputs[0]) : inputs[0];
  if (x.is_image) x.order = plain_order(x.shape.size());
  return as_shape(net, x, {x.elements()});
}

Value reshape(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  Shape shape = layer.integers("shape");
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  if (std::ranges::min(shape) < 1 || shape.size() > kMostAxes)
    net.fail(std::format("shape must be up to {} sizes, of which one may be -1", kMostAxes));
  const int64_t given = net.checked_elements(shape);
  if (open != shape.end()) *open = inputs[0].elements() / given;
  if (elements_in(shape) != inputs[0].elements())
    net.fail(std::format("{} does not fill [{}]; the batch is not counted", inputs[0].title(),
                         join(layer.integers("shape"), ", ")));
  return as_shape(net, inputs[0], shape);
}

Value transpose(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value& x = inputs[0];
  const Shape axes = layer.integers("axes");
  if (!std::ranges::is_permutation(axes, plain_order(x.shape.size())))
    net.fail(
        std::format("axes must name each of 0 to {} once, for {}; the batch is not counted", x.rank() - 1, x.title()));
  Value y = x;
  y.is_image = false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    y.shape[axis] = x.shape[axes[axis]];
    y.order[axis] = static_cast<int>(std::ranges::find(axes, x.order[axis]) - axes.begin());
  }
  return y;
}

}  // namespace

std::vector<LayerKind> views_kinds() {
  using enum Key::Form;
  return {{.name = "flatten", .keys = {}, .build = flatten, .takes_ids = true},
          {.name = "reshape", .keys = {{"shape", indices}}, .build = reshape, .takes_ids = true},
          {.name = "transpose", .keys = {{"axes", indices}}, .build = transpose, .takes_ids = true}};
}

}  // namespace trainsoak
