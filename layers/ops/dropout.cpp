#include "layers/ops/dropout.hpp"

namespace trainsoak {
namespace {

Value dropout(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const fused::DropMask mask = mask_of(net, layer, "p");
  if (mask.share == 0) return inputs[0];
  const Value x = net.batched(inputs[0]);
  Value y = net.make(x);
  net.emit(Dropout{mask, x.tensor, y.tensor});
  return y;
}

}  // namespace

fused::DropMask mask_of(const ForwardBuilder& net, const Layer& layer, const char* key) {
  return {net.seed(), net.trains() ? static_cast<float>(layer.real(key)) : 0};
}

Real factor_at(const fused::DropMask& mask, int64_t element, const Machine& m) {
  return mask.factors<Pack<1>>(m.samples_seen, element).first() == 0 ? 0 : 1 / (1 - double{mask.share});
}

void Dropout::differentiate(BackwardBuilder& backward) const {
  backward.emit(Dropout{mask, backward.take_gradient(output), backward.new_contribution(input)});
}

void Dropout::reference(Machine& m) const {
  for (int64_t i = 0; i < std::ssize(m[input]); ++i) m[output][i] = m[input][i] * factor_at(mask, i, m);
}

void Dropout::lower(Lowering& lowering) const {
  lowering.try_in_place(output, input);
  emit(lowering);
}

void Dropout::emit(Lowering& lowering) const {
  lowering.emit(
      [op = *this, state = lowering.state(), elements = lowering.buffer(input).elements](const Addresses& at) {
        return fused::Drop{at.as<TrainingState>(state), op.mask, at(op.input), at(op.output), elements};
      });
}

std::vector<LayerKind> dropout_kinds() {
  using enum Key::Form;
  return {{"dropout", {{"p", share, 0.5}}, dropout}};
}

}  // namespace trainsoak
