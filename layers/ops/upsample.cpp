// Nearest-neighbour upsampling: each pixel is read by a block of the result.
#include "layers/ops/common.hpp"
#include "layers/ops/sweep.hpp"

namespace trainsoak {
namespace {

Value upsample(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  const Value x = net.as_image(inputs[0]);
  const Shape factors = net.per_axis("factor", x);
  Value y = x;
  for (size_t i = 0; i < factors.size(); ++i) y.shape[i + 1] *= factors[i];
  y = net.make(y);
  TensorSweep sweep{.sizes = with_batch(net, x.shape), .a = whole(x), .result = whole(y)};
  for (size_t i = 0; i < factors.size(); ++i) {
    sweep.sizes.push_back(factors[i]);
    sweep.a.strides.push_back(0);
    sweep.result.strides.push_back(sweep.result.strides[i + 2]);
    sweep.result.strides[i + 2] *= factors[i];
  }
  emit_sweeps(net, {sweep});
  return y;
}

}  // namespace

std::vector<LayerKind> upsample_kinds() {
  using enum Key::Form;
  return {{"upsample", {{"factor", per_axis, 2}}, upsample}};
}

}  // namespace trainsoak
