// Scaled dot-product attention over [position, head × depth].
#include "layers/ops/dropout.hpp"
#include "layers/ops/matmul.hpp"
#include "layers/ops/sweep.hpp"

namespace trainsoak {
namespace {

enum Side : uint8_t { kQuery, kKey, kValue };

struct Heads : AttentionShape {
  fused::DropMask mask;

  [[nodiscard]] int64_t queries() const { return sides[kQuery].positions; }
  [[nodiscard]] int64_t keys() const { return sides[kKey].positions; }
  [[nodiscard]] int64_t multiplications() const { return queries() * keys() * depth; }  // in one product of one head
  [[nodiscard]] Columns like_queries(TensorId tensor) const { return {tensor, queries(), heads * depth}; }

  // In the reference, `head` counts through the batch.
  [[nodiscard]] std::span<Real> row(const Columns& of, int64_t head, int64_t position, Machine& m) const {
    return std::span(m[of.tensor])
        .subspan((head / heads * of.positions + position) * of.stride + of.offset + head % heads * depth, depth);
  }

  static Real dot(std::span<const Real> a, std::span<const Real> b) {
    return std::ranges::fold_left(std::views::zip_transform(std::multiplies(), a, b), Real(), std::plus());
  }

  static void add_to(std::span<Real> sum, Real weight, std::span<const Real> row) {
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += weight * row[i];
  }

  // Of the keys that one query sees.
  [[nodiscard]] std::vector<Real> shares(int64_t head, int64_t query, Machine& m) const {
    std::vector<Real> scores(is_causal ? std::min(query + 1, keys()) : keys());
    for (int64_t key = 0; Real& score : scores)
      score = factor * dot(row(sides[kQuery], head, query, m), row(sides[kKey], head, key++, m));
    return reference::softmax(scores);
  }

  [[nodiscard]] Real kept(int64_t head, int64_t query, int64_t key, const Machine& m) const {
    return factor_at(mask, (head * queries() + query) * keys() + key, m);
  }
};

// Attention as the library's batched products, on copies that are [sample][head][position][depth].
class Unfused {
 public:
  Unfused(const Heads& heads, Lowering& lowering) : heads_(heads), lowering_(lowering) {
    // The backward pass works large shares out again, since they grow as the square of the positions.
    constexpr int64_t kMostKept = 1 << 20;
    std::vector<BufferId>& kept = lowering.left_with(heads.statistics);
    if (!kept.empty()) {
      std::tie(scoring_.a, scoring_.b, shares_, mixing_.a, mixing_.b) =
          std::tie(kept[0], kept[1], kept[2], kept[3], kept[4]);
      return;
    }
    scoring_.a = split(heads.sides[kQuery]);
    scoring_.b = split(heads.sides[kKey]);
    scoring_.result = square(DataType::f32);
    lowering.call_library(scoring_);
    shares_ = mixing_.a =
        lowering.activation_type() == DataType::f32 ? scoring_.result : square(lowering.activation_type());
    lowering.emit([rows = rows_, from = scoring_.result, to = shares_](const Addresses& at) {
      return fused::Softmax{rows, at(from), at(to)};
    });
    if (heads.mask.share > 0) {
      mixing_.a = square(lowering.activation_type());
      Dropout{heads.mask, shares_, mixing_.a}.emit(lowering);
    }
    mixing_.b = split(heads.sides[kValue]);
    if (rows_.rows * rows_.width <= kMostKept) kept = {scoring_.a, scoring_.b, shares_, mixing_.a, mixing_.b};
  }

  void mix_into(const Columns& output) {
    merge(output, [&](BufferId result) {
      mixing_.result = result;
      return mixing_;
    });
  }

  void differentiate(const Columns& gradient, const std::array<TensorId, 3>& results) {
    const BufferId of_output = split(gradient);
    merge(heads_.sides[kValue].in(results[kValue]),
          [&](BufferId result) { return gradient_of_b(mixing_, of_output, result); });
    const BufferId of_shares = square(DataType::f32);
    lowering_.call_library(gradient_of_a(mixing_, of_output, of_shares));
    if (mixing_.a != shares_) Dropout{heads_.mask, of_shares, of_shares}.emit(lowering_);
    // The scores' gradient takes the place of the shares.
    lowering_.emit([rows = rows_, shares = shares_, of_shares](const Addresses& at) {
      return fused::SoftmaxGradient{rows, at(shares), at(of_shares), at(shares)};
    });
    merge(heads_.sides[kQuery].in(results[kQuery]),
          [&](BufferId result) { return gradient_of_a(scoring_, shares_, result); });
    merge(heads_.sides[kKey].in(results[kKey]),
          [&](BufferId result) { return gradient_of_b(scoring_, shares_, result); });
  }

 private:
  BufferId square(DataType type) { return lowering_.add_buffer(rows_.rows * rows_.width, type); }

  // From the columns to a new copy.
  TensorSweep splitting(const Columns& of) {
    const int64_t depth = heads_.depth;
    const Shape sizes{heads_.batch, heads_.heads, of.positions, depth};
    return {.sizes = sizes,
            .a = {of.tensor, {of.positions * of.stride, depth, of.stride, 1}, of.offset},
            .result = {lowering_.add_buffer(elements_in(sizes), lowering_.activation_type()),
                       {heads_.heads * of.positions * depth, of.positions * depth, depth, 1}}};
  }

  BufferId split(const Columns& of) {
    const TensorSweep sweep = splitting(of);
    sweep.lower(lowering_);
    return sweep.result.tensor;
  }

  void merge(const Columns& into, const std::function<BatchedProduct(BufferId)>& product_for) {
    if (into.tensor == kNoTensor) return;
    TensorSweep sweep = splitting(into);
    lowering_.call_library(product_for(sweep.result.tensor));
    std::swap(sweep.a, sweep.result);
    sweep.lower(lowering_);
  }

  const Heads& heads_;
  Lowering& lowering_;
  int64_t count_ = heads_.batch * heads_.heads;
  fused::SoftmaxRows rows_{count_ * heads_.queries(), heads_.keys(), static_cast<float>(heads_.factor),
                           heads_.is_causal ? heads_.queries() : 0};
  BatchedProduct scoring_{
      .batch = count_, .rows = heads_.queries(), .depth = heads_.depth, .columns = heads_.keys(), .b_transposed = true};
  BufferId shares_ = kNoBuffer;
  BatchedProduct mixing_{count_, heads_.queries(), heads_.keys(), heads_.depth};
};

struct AttentionGradient : Heads {
  TensorId gradient;
  std::array<TensorId, 3> results;

  [[nodiscard]] Flow flow() const {
    return {{sides[kQuery].tensor, sides[kKey].tensor, sides[kValue].tensor, output, gradient},
            {std::from_range, results}};
  }
  [[nodiscard]] Accuracy accuracy() const { return {std::max({queries(), keys(), depth}), 3, 3}; }
  [[nodiscard]] double flops() const {
    return 10.0 * static_cast<double>(batch * heads) * static_cast<double>(multiplications());
  }

  void reference(Machine& m) const {
    std::vector<Real> unwanted(depth);
    for (const int64_t head : m.affordable(batch * heads, 5 * multiplications(), results)) {
      const auto result = [&](Side side, int64_t position) {
        return results.at(side) == kNoTensor ? std::span(unwanted)
                                             : row(sides.at(side).in(results.at(side)), head, position, m);
      };
      for (const Side side : {kQuery, kKey, kValue}) {
        for (int64_t position = 0; position < sides.at(side).positions; ++position)
          std::ranges::fill(result(side, position), Real());
      }
      for (int64_t query = 0; query < queries(); ++query) {
        const std::span of_output = row(like_queries(gradient), head, query, m);
        const std::vector<Real> own = shares(head, query, m);
        std::vector<Real> of_shares(own.size());
        for (int64_t key = 0; key < std::ssize(own); ++key) {
          of_shares[key] = dot(of_output, row(sides[kValue], head, key, m)) * kept(head, query, key, m);
          add_to(result(kValue, key), own[key] * kept(head, query, key, m), of_output);
        }
        for (int64_t key = 0; const Real of_score : reference::softmax_gradient(own, of_shares)) {
          add_to(result(kQuery, query), factor * of_score, row(sides[kKey], head, key, m));
          add_to(result(kKey, key++), factor * of_score, row(sides[kQuery], head, query, m));
        }
      }
    }
  }

  void lower(Lowering& lowering) const {
    lowering.call_library(FusedAttention{static_cast<const AttentionShape&>(*this), mask.share > 0, gradient, results},
                          [&] { Unfused(*this, lowering).differentiate(like_queries(gradient), results); });
  }
};

struct Attention : Heads {
  [[nodiscard]] Flow flow() const {
    return {{sides[kQuery].tensor, sides[kKey].tensor, sides[kValue].tensor}, {output}};
  }
  [[nodiscard]] Accuracy accuracy() const { return {std::max(keys(), depth), 2, 2}; }
  [[nodiscard]] double flops() const {
    return 4.0 * static_cast<double>(batch * heads) * static_cast<double>(multiplications());
  }

  void differentiate(BackwardBuilder& backward) const {
    AttentionGradient op{*this, backward.take_gradient(output), {}};
    for (const Side side : {kQuery, kKey, kValue})
      op.results.at(side) =
          sides.at(side).offset > 0 ? op.results[kQuery] : backward.new_contribution(sides.at(side).tensor);
    backward.emit(op);
  }

  void reference(Machine& m) const {
    for (const int64_t head : m.affordable(batch * heads, 2 * multiplications(), {&output, 1})) {
      for (int64_t query = 0; query < queries(); ++query) {
        const std::span mixed = row(like_queries(output), head, query, m);
        std::ranges::fill(mixed, Real());
        for (const auto& [key, share] : std::views::enumerate(shares(head, query, m)))
          add_to(mixed, share * kept(head, query, key, m), row(sides[kValue], head, key, m));
      }
    }
  }

  void lower(Lowering& lowering) const {
    lowering.call_library(FusedAttention{static_cast<const AttentionShape&>(*this), mask.share > 0},
                          [&] { Unfused(*this, lowering).mix_into(like_queries(output)); });
  }
};

Value attention(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const bool is_packed = inputs.size() == 1;
  const int64_t heads = layer.integer("heads");
  const int64_t width = inputs[0].shape.back() / (is_packed ? 3 : 1);
  const auto fits = [&](const Value& x) {
    return x.rank() == 2 && x.shape.back() == (is_packed ? 3 : 1) * width && x.shape.front() <= kLargestSize;
  };
  if (inputs.size() == 2 || !std::ranges::all_of(inputs, fits) || width % heads != 0 ||
      (!is_packed && inputs[1].shape != inputs[2].shape)) {
    net.fail(std::format(
        "attention needs [positions, 3 × width], or queries, keys and values of [positions, width], with a width "
        "that its {} heads divide; it gets {}",
        heads, join(std::views::transform(inputs, &Value::title), ", ")));
  }
  std::array<Columns, 3> sides{};
  for (const Side side : {kQuery, kKey, kValue}) {
    if (is_packed && side != kQuery) {
      sides.at(side) = sides[kQuery];
      sides.at(side).offset = side * width;
    } else {
      sides.at(side) = {net.laid_out(inputs[side], {0, 1}).tensor, inputs[side].shape.front(),
                        inputs[side].shape.back()};
    }
  }
  std::ignore = net.checked_elements({net.batch(), heads, sides[kQuery].positions, sides[kKey].positions});
  const int64_t depth = width / heads;
  const double factor = layer.real("scale") != 0 ? layer.real("scale") : 1 / std::sqrt(static_cast<double>(depth));
  Value y = net.make({.shape = {sides[kQuery].positions, width}, .order = {0, 1}});
  net.describe_as(std::format("{}attention with {} heads of {}", layer.flag("causal") ? "causal " : "", heads, depth));
  const TensorId statistics =
      net.add_tensor("statistics", {net.batch(), heads, sides[kQuery].positions}, Role::statistic);
  net.emit(Attention{{{sides, net.batch(), heads, depth, layer.flag("causal"), factor, y.tensor, statistics},
                      mask_of(net, layer, "dropout")}});
  return y;
}

}  // namespace

std::vector<LayerKind> attention_kinds() {
  using enum Key::Form;
  return {{"attention",
           {{"heads", size}, {"causal", flag, 0}, {"scale", number, 0}, {"dropout", share, 0}},
           attention,
           1,
           3}};
}

}  // namespace trainsoak
