// The sum or the mean over an axis, which is then gone unless it was the only one.
#include "layers/ops/common.hpp"
#include "layers/ops/sweep.hpp"

namespace trainsoak {
namespace {

template <bool IsMean>
Value reduce(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  const Value& x = inputs[0];
  const int axis = net.axis("axis", x);
  Value y = x;
  y.shape[axis] = 1;
  y = net.make(y);
  emit_sweeps(net, {{.sizes = with_batch(net, x.shape),
                     .a = whole(x),
                     .result = whole(y),
                     .factor = IsMean ? 1 / static_cast<double>(x.shape[axis]) : 1}});
  Shape rest = y.shape;
  if (rest.size() > 1) rest.erase(rest.begin() + axis);
  return y.reshaped(rest).value();
}

}  // namespace

std::vector<LayerKind> reduce_kinds() {
  using enum Key::Form;
  return {{"sum", {{"axis", index, 0}}, reduce<false>}, {"mean", {{"axis", index, 0}}, reduce<true>}};
}

}  // namespace trainsoak
