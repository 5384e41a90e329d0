// Joining along an axis, and taking a part of one.
#include "layers/ops/common.hpp"
#include "layers/ops/sweep.hpp"

namespace trainsoak {
namespace {

Value concat(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  const auto first_batched = std::ranges::find(inputs, true, &Value::is_batched);
  Value y = first_batched != inputs.end() ? *first_batched : inputs[0];
  const int axis = net.axis("axis", y);
  y.shape[axis] = 0;
  for (const Value& x : inputs) {
    Shape others = x.shape;
    if (x.rank() == y.rank()) others[axis] = y.shape[axis];
    if (others != y.shape)
      net.fail(std::format("{} and {} may differ only in axis {}", inputs[0].title(), x.title(), axis));
    y.shape[axis] += x.shape[axis];
  }
  y = net.make(y);
  std::vector<TensorSweep> parts;
  for (Access place = whole(y); const Value& x : inputs) {
    parts.push_back({.sizes = with_batch(net, x.shape), .a = whole(x), .result = place});
    place.offset += x.shape[axis] * place.strides[axis + 1];
  }
  emit_sweeps(net, parts);
  return y;
}

Value split(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value& x = inputs[0];
  const int axis = net.axis("axis", x);
  const int64_t start = layer.integer("start") + (layer.integer("start") < 0 ? x.shape[axis] : 0);
  Value y = x;
  y.shape[axis] = layer.integer("size");
  if (start < 0 || start + y.shape[axis] > x.shape[axis])
    net.fail(std::format("axis {} of {} has no {} elements from {} on", axis, x.title(), y.shape[axis],
                         layer.integer("start")));
  y = net.make(y);
  emit_sweeps(net, {{.sizes = with_batch(net, y.shape),
                     .a = {x.tensor, x.strides(), start * x.strides()[axis + 1]},
                     .result = whole(y)}});
  return y;
}

}  // namespace

std::vector<LayerKind> concat_kinds() {
  using enum Key::Form;
  return {{"concat", {{"axis", index, 0}}, concat, 2, kMostInputs},
          {.name = "split",
           .keys = {{"axis", index, 0}, {"start", index, 0}, {"size", size}},
           .build = split,
           .takes_ids = true}};
}

}  // namespace trainsoak
