#include "kernels/reference/reference.hpp"
#include "kernels/reference/windows.hpp"

namespace trainsoak::reference {
namespace {

struct Sizes : ProductShape {
  int64_t group_in = in_channels / groups;
  int64_t group_out = out_channels / groups;
  int64_t inputs = window.input_pixels();
  int64_t outputs = window.output_pixels();
  int64_t taps = window.taps();

  [[nodiscard]] int64_t x(int64_t sample, int64_t pixel, int64_t channel) const {
    return (sample * inputs + pixel) * in_channels + channel;
  }
  [[nodiscard]] int64_t y(int64_t sample, int64_t pixel, int64_t channel) const {
    return (sample * outputs + pixel) * out_channels + channel;
  }
  [[nodiscard]] int64_t w(int64_t out, int64_t tap, int64_t in) const { return (out * taps + tap) * group_in + in; }
};

using Values = const std::vector<Real>&;

Real output_element(const Sizes& at, Values x, Values w, int64_t index) {
  const int64_t out = index % at.out_channels;
  const int64_t pixel = index / at.out_channels % at.outputs;
  const int64_t sample = index / at.out_channels / at.outputs;
  Real sum;
  for (int64_t tap = 0; tap < at.taps; ++tap) {
    const int64_t source = input_pixel(at.window, pixel, tap);
    if (source == kOutside) continue;
    const int64_t first = at.x(sample, source, out / at.group_out * at.group_in);
    for (int64_t in = 0; in < at.group_in; ++in) sum += x[first + in] * w[at.w(out, tap, in)];
  }
  return sum;
}

Real input_gradient_element(const Sizes& at, Values dy, Values w, int64_t index) {
  const int64_t in = index % at.in_channels;
  const int64_t pixel = index / at.in_channels % at.inputs;
  const int64_t sample = index / at.in_channels / at.inputs;
  const int64_t first_out = in / at.group_in * at.group_out;
  Real sum;
  for (int64_t tap = 0; tap < at.taps; ++tap) {
    const int64_t target = output_pixel(at.window, pixel, tap);
    if (target == kOutside) continue;
    for (int64_t out = first_out; out < first_out + at.group_out; ++out) {
      sum += dy[at.y(sample, target, out)] * w[at.w(out, tap, in % at.group_in)];
    }
  }
  return sum;
}

Real weight_gradient_element(const Sizes& at, Values x, Values dy, int64_t index) {
  const int64_t tap = index / at.group_in % at.taps;
  const int64_t out = index / at.group_in / at.taps;
  const int64_t in = out / at.group_out * at.group_in + index % at.group_in;
  Real sum;
  for (int64_t pixel = 0; pixel < at.outputs; ++pixel) {
    const int64_t source = input_pixel(at.window, pixel, tap);
    if (source == kOutside) continue;
    for (int64_t sample = 0; sample < at.batch; ++sample)
      sum += x[at.x(sample, source, in)] * dy[at.y(sample, pixel, out)];
  }
  return sum;
}

}  // namespace

Real product_element(const Product& product, TensorId result, int64_t index, Machine& machine) {
  const Sizes at{product.shape};
  if (product.pass == Pass::forward) {
    Real sum = output_element(at, machine[product.input], machine[product.weights], index);
    if (product.bias != kNoTensor) sum += machine[product.bias][index % at.out_channels];
    return product.relu ? relu(sum) : sum;
  }
  Values dy = machine[product.output];
  if (product.pass == Pass::data_gradient) return input_gradient_element(at, dy, machine[product.weights], index);
  if (result == product.weights) return weight_gradient_element(at, machine[product.input], dy, index);
  Real sum;
  for (int64_t i = index; i < std::ssize(dy); i += at.out_channels) sum += dy[i];
  return sum;
}

}  // namespace trainsoak::reference
