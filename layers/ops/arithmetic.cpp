#include "layers/ops/batch_norm.hpp"
#include "layers/ops/common.hpp"
#include "layers/ops/sweep.hpp"

namespace trainsoak {
namespace {

Value sum(ForwardBuilder& net, const Value& a, const Value& b) {
  if (a.shape != b.shape || !a.is_batched || !b.is_batched || !b.lies_in(a.order)) return broadcast(net, a, b, false);
  // It joins a normalization just before it.
  for (const auto& [last, other] : {std::tie(a, b), std::tie(b, a)}) {
    auto* const norm = net.producer_of<Normalize>(last);
    if (norm == nullptr || norm->relu || norm->addend != kNoTensor) continue;
    norm->addend = other.tensor;
    return last;
  }
  Value y = net.make(a);
  net.emit(Pointwise{a.tensor, b.tensor, y.tensor});
  return y;
}

Value residual(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value shortcut = net.add_layers(layer.lists.at("shortcut"), inputs[0]);
  const Value body = net.add_layers(layer.lists.at("body"), inputs[0]);
  if (body.shape != shortcut.shape || body.vocabulary + shortcut.vocabulary > 0) {
    net.fail(std::format("the body yields {} and the shortcut {}; give it a shortcut that yields the same",
                         body.title(), shortcut.title()));
  }
  return sum(net, body, shortcut);
}

Value add(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) { return sum(net, inputs[0], inputs[1]); }

Value multiply(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  return broadcast(net, inputs[0], inputs[1], true);
}

Value scale(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  Value y = net.make(inputs[0]);
  emit_sweeps(net, {{.sizes = with_batch(net, y.shape),
                     .a = whole(inputs[0]),
                     .result = whole(y),
                     .factor = layer.real("factor"),
                     .addend = layer.real("offset")}});
  return y;
}

}  // namespace

std::vector<LayerKind> arithmetic_kinds() {
  using enum Key::Form;
  return {{"residual", {{"body", layers}, {"shortcut", layers, 0}}, residual},
          {"add", {}, add, 2, 2},
          {"multiply", {}, multiply, 2, 2},
          {"scale", {{"factor", number, 1}, {"offset", number, 0}}, scale}};
}

}  // namespace trainsoak
