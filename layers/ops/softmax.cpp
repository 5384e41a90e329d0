#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

struct SoftmaxGradient {
  fused::SoftmaxRows shape;
  TensorId shares;
  TensorId gradient;
  TensorId result;

  [[nodiscard]] Flow flow() const { return {{shares, gradient}, {result}}; }
  [[nodiscard]] Accuracy accuracy() const { return {shape.width}; }

  void reference(Machine& m) const {
    for (int64_t first = 0; first < shape.rows * shape.width; first += shape.width) {
      const auto row = [&](TensorId tensor) { return std::span(m[tensor]).subspan(first, shape.width); };
      std::ranges::copy(reference::softmax_gradient(row(shares), row(gradient)), row(result).begin());
    }
  }

  void lower(Lowering& lowering) const {
    lowering.try_in_place(result, gradient);
    lowering.emit(
        [this](const Addresses& at) { return fused::SoftmaxGradient{shape, at(shares), at(gradient), at(result)}; });
  }
};

struct Softmax {
  fused::SoftmaxRows shape;
  TensorId input;
  TensorId output;

  [[nodiscard]] Flow flow() const { return {{input}, {output}}; }
  [[nodiscard]] Accuracy accuracy() const { return {shape.width}; }

  void differentiate(BackwardBuilder& backward) const {
    backward.emit(SoftmaxGradient{shape, output, backward.take_gradient(output), backward.new_contribution(input)});
  }

  void reference(Machine& m) const {
    for (int64_t first = 0; first < shape.rows * shape.width; first += shape.width)
      std::ranges::copy(reference::softmax(std::span(m[input]).subspan(first, shape.width)), m[output].begin() + first);
  }

  void lower(Lowering& lowering) const {
    lowering.try_in_place(output, input);
    lowering.emit([this](const Addresses& at) { return fused::Softmax{shape, at(input), at(output)}; });
  }
};

Value softmax(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  const int axis = net.axis("axis", inputs[0]);
  const Value x = net.laid_out(inputs[0], inputs[0].order_with_last(axis));
  if (x.shape[axis] > kLargestSize) net.fail(std::format("its axis is over the limit of {}", kLargestSize));
  Value y = net.make(x);
  net.emit(Softmax{{net.batch() * x.elements() / x.shape[axis], x.shape[axis]}, x.tensor, y.tensor});
  return y;
}

}  // namespace

std::vector<LayerKind> softmax_kinds() {
  using enum Key::Form;
  return {{"softmax", {{"axis", index, -1}}, softmax}};
}

}  // namespace trainsoak
