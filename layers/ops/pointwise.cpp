// Activations, and the sum of two like tensors.
#include "layers/ops/pointwise.hpp"

#include <numbers>

#include "layers/ops/batch_norm.hpp"
#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

constexpr double kGeluCubic = 0.044715;

Real normal_cumulative(Real x) { return 0.5 * (1 + erf(x / std::numbers::sqrt2)); }
Real normal_density(Real x) { return exp(-0.5 * x * x) / std::sqrt(2 * std::numbers::pi); }
// Its terms are of the size of 1, even where it is near 0.
Real hyperbolic_tangent(Real x) {
  return x.through(std::tanh(x.value), 1 - std::pow(std::tanh(x.value), 2)) + Real(0, 1);
}
Real logistic(Real x) { return 0.5 * (1 + hyperbolic_tangent(0.5 * x)); }
Real gelu_tangent(Real x) { return hyperbolic_tangent(std::sqrt(2 / std::numbers::pi) * (x + kGeluCubic * x * x * x)); }

Real value_at(Activation activation, Real x) {
  switch (activation) {
    case Activation::relu: return relu(x);
    case Activation::sigmoid: return logistic(x);
    case Activation::tanh: return hyperbolic_tangent(x);
    case Activation::gelu: return x * normal_cumulative(x);
    case Activation::gelu_tanh: return 0.5 * x * (1 + gelu_tangent(x));
    case Activation::silu: return x * logistic(x);
    case Activation::identity: break;
  }
  return x;
}

Real slope_at(Activation activation, Real saved) {
  const Real x = saved;
  switch (activation) {
    case Activation::relu: return saved.value > 0 ? 1 : 0;
    case Activation::sigmoid: return saved * (1 - saved);
    case Activation::tanh: return 1 - saved * saved;
    case Activation::gelu: return normal_cumulative(x) + x * normal_density(x);
    case Activation::gelu_tanh:
      return 0.5 * (1 + gelu_tangent(x)) *
             (1 + x * (1 - gelu_tangent(x)) * std::sqrt(2 / std::numbers::pi) * (1 + 3 * kGeluCubic * x * x));
    case Activation::silu: return logistic(x) * (1 + x * (1 - logistic(x)));
    case Activation::identity: break;
  }
  return 1;
}

template <Activation Kind>
Value activate(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  const Value x = net.batched(inputs[0]);
  Value y = net.make(x);
  net.emit(Pointwise{x.tensor, kNoTensor, y.tensor, Kind});
  return y;
}

Value gelu(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  return (layer.flag("approximate") ? activate<Activation::gelu_tanh> : activate<Activation::gelu>)(net, layer, inputs);
}

// It joins the operation after or before it where it can.
Value rectify(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  Value x = inputs[0];
  if (net.reader_takes_relu()) {
    x.owes_relu = true;
  } else if (auto* const product = net.producer_of<Product>(x); product != nullptr && product->pass == Pass::forward) {
    product->relu = true;
  } else if (auto* const norm = net.producer_of<Normalize>(x)) {
    norm->relu = true;
  } else if (auto* const sum = net.producer_of<Pointwise>(x);
             sum != nullptr && sum->activation == Activation::identity) {
    sum->activation = Activation::relu;
  } else {
    return activate<Activation::relu>(net, layer, inputs);
  }
  return x;
}

}  // namespace

void Pointwise::differentiate(BackwardBuilder& backward) const {
  const TensorId gradient = backward.take_gradient(output, activation, saves_input(activation) ? input : output);
  backward.contribute(input, gradient);
  backward.contribute(addend, gradient);
}

void Pointwise::reference(Machine& m) const {
  for (size_t i = 0; i < m[input].size(); ++i)
    m[output][i] = value_at(activation, m[input][i] + element_of(addend, i, m));
}

void Pointwise::lower(Lowering& lowering) const {
  lowering.try_in_place(output, input);
  lowering.emit([this, elements = lowering.graph().elements(input)](const Addresses& at) {
    return fused::Activate{
        .input = at(input), .addend = at(addend), .output = at(output), .activation = activation, .elements = elements};
  });
}

void PointwiseGradient::reference(Machine& m) const {
  for (size_t i = 0; i < m[gradient].size(); ++i)
    m[result][i] = (m[gradient][i] + element_of(addend, i, m)) * slope_at(activation, element_of(saved, i, m));
}

void PointwiseGradient::lower(Lowering& lowering) const {
  lowering.try_in_place(result, gradient);
  // A step never ends with one of these.
  if (const auto* const next = lowering.neighbour(1).as<NormalizeGradient>();
      next != nullptr && next->takes_over(*this))
    return;
  lowering.emit([this, elements = lowering.graph().elements(gradient)](const Addresses& at) {
    return fused::ActivateGradient{at(gradient), at(addend), at(saved), at(result), activation, elements};
  });
}

std::vector<LayerKind> pointwise_kinds() {
  using enum Key::Form;
  return {{"relu", {}, rectify},
          {"gelu", {{"approximate", flag, 0}}, gelu},
          {"sigmoid", {}, activate<Activation::sigmoid>},
          {"tanh", {}, activate<Activation::tanh>},
          {"silu", {}, activate<Activation::silu>}};
}

}  // namespace trainsoak
