// Embeddings, and picking given places along an axis.
#include "layers/ops/common.hpp"
#include "layers/ops/sweep.hpp"

namespace trainsoak {
namespace {

// Its passes name their tensors as Product does.
struct Gather {
  bool is_forward;
  fused::GatherShape shape;
  TensorId indices;
  TensorId input;
  TensorId output;
  int repeats = 0;  // of one index, where each adds to a rounded sum

  [[nodiscard]] Flow flow() const {
    return is_forward ? Flow{{input, indices}, {output}} : Flow{{output, indices}, {input}};
  }
  [[nodiscard]] Accuracy accuracy() const { return is_forward ? Accuracy() : Accuracy{shape.count, 0, repeats}; }

  void differentiate(BackwardBuilder& backward) const {
    const TensorId gradient = backward.take_gradient(output);
    backward.emit(Gather{false, shape, indices, backward.new_contribution(input), gradient, repeats},
                  backward.pass_for(input));
  }

  void reference(Machine& m) const {
    std::vector<Real>& x = m[input];
    std::vector<Real>& y = m[output];
    std::ranges::fill(is_forward ? y : x, Real());
    for (int64_t row = 0; row < shape.outer * shape.count; ++row) {
      const int64_t source =
          row / shape.count * shape.choices + static_cast<int64_t>(m[indices][row % shape.count].value);
      for (int64_t i = 0; i < shape.inner; ++i) {
        Real& chosen = x[source * shape.inner + i];
        Real& copy = y[row * shape.inner + i];
        (is_forward ? copy : chosen) += is_forward ? chosen : copy;
      }
    }
  }

  void lower(Lowering& lowering) const {
    if (!is_forward)
      TensorSweep{.sizes = {lowering.graph().elements(input)}, .result = {input, {1}}}.lower(lowering);  // zeros
    const int64_t ranges = std::min(divide_up(lowering.workers(), shape.outer), shape.choices);
    lowering.emit([this, ranges](const Addresses& at) -> Kernel {
      if (is_forward) return fused::Gather{shape, at.as(indices), at(input), at(output)};
      return fused::Scatter{shape, ranges, at.as(indices), at(output), at(input)};
    });
  }
};

Value embedding(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  if (inputs[0].vocabulary == 0) net.fail("embedding needs ids; give its input a \"vocabulary\" under \"inputs\"");
  const Value ids = net.laid_out(inputs[0], plain_order(inputs[0].shape.size()));
  const int64_t width = layer.integer("out");
  Shape shape = ids.shape;
  shape.push_back(width);
  Value y = net.make({.shape = shape, .order = plain_order(shape.size())});
  const TensorId table =
      net.add_weights("weights", {ids.vocabulary, width}, {.spread = spread_of(layer.real("deviation"))});
  net.describe_as(std::format("embedding {}→{}", ids.vocabulary, width));
  net.emit(Gather{true, {1, ids.vocabulary, net.batch() * ids.elements(), width}, ids.tensor, table, y.tensor});
  return y;
}

Value gather(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value x = net.batched(inputs[0]);
  const int axis = net.axis("axis", x);
  fused::GatherShape shape{.choices = x.shape[axis], .count = std::ssize(layer.numbers.at("indices"))};
  for (auto inner = std::ranges::find(x.order, axis); ++inner != x.order.end();) shape.inner *= x.shape[*inner];
  shape.outer = net.batch() * x.elements() / shape.choices / shape.inner;
  Initial places;
  std::map<float, int> counts;
  for (const int64_t index : layer.integers("indices")) {
    if (index < -shape.choices || index >= shape.choices || shape.choices > kLargestSize)
      net.fail(std::format("axis {} of {} has no place {}", axis, x.title(), index));
    ++counts[places.values.emplace_back(static_cast<float>(index < 0 ? index + shape.choices : index))];
  }
  Value y = x;
  y.shape[axis] = shape.count;
  y = net.make(y);
  net.emit(Gather{true, shape, net.add_lasting("indices", {shape.count}, Role::constant, places), x.tensor, y.tensor,
                  std::ranges::max(std::views::values(counts)) - 1});
  return y;
}

}  // namespace

std::vector<LayerKind> gather_kinds() {
  using enum Key::Form;
  return {{.name = "embedding",
           .keys = {{"out", size}, {"deviation", number, 1}, {"weights", layer, 0}},
           .build = embedding,
           .takes_ids = true},
          {.name = "gather", .keys = {{"axis", index, 0}, {"indices", indices}}, .build = gather, .takes_ids = true}};
}

}  // namespace trainsoak
