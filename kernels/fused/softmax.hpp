#pragma once

#include "kernels/fused/whole_rows.hpp"

namespace trainsoak::fused {

struct SoftmaxRows {
  int64_t rows = 0;
  int64_t width = 0;
  float factor = 1;           // of the scores
  int64_t causal_period = 0;  // if not 0, row n of each so many sees only the first n + 1 columns

  [[nodiscard]] constexpr int64_t seen_by(int64_t row) const {
    return causal_period == 0 ? width : smaller(row % causal_period + 1, width);
  }
  // Whole registers, whose last lanes are then masked.
  [[nodiscard]] constexpr int64_t padded(int64_t seen) const { return smaller(round_up(seen, 16), width); }
};

struct Softmax {
  static constexpr const char* kName = "softmax";
  static constexpr bool kFoldsRows = true;
  SoftmaxRows shape{};
  View scores{};
  View shares{};

  [[nodiscard]] Grid grid() const { return {shape.rows, shape.width}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t seen = shape.seen_by(row);
    const int64_t count = shape.padded(seen);
    const auto score = [&]<class V>(V, int64_t column) {
      return if_greater(V(static_cast<float>(seen - column)), V::lane_numbers(),
                        V::load(scores, row * shape.width + column) * shape.factor, V(-INFINITY));
    };
    const float largest = largest_over(columns, count, score);
    const auto weight = [&](auto lanes, int64_t column) { return exponential(score(lanes, column) - largest); };
    // The weights wait in the shares, if those hold them exactly.
    const bool waits = shares.type == DataType::f32;
    const int64_t start = row * shape.width;
    const float inverse_total =
        1 / sum_over(columns, count, [&]<class V>(V lanes, int64_t column) {
          return waits ? weight(lanes, column).store(shares, start + column) : weight(lanes, column);
        });
    columns(shape.width, [&]<class V>(V lanes, int64_t column) {
      const V own = column >= count ? V(0) : (waits ? V::load(shares, start + column) : weight(lanes, column));
      (own * inverse_total).store(shares, start + column);
    });
  }
};

struct SoftmaxGradient {
  static constexpr const char* kName = "softmax_gradient";
  static constexpr bool kFoldsRows = true;
  SoftmaxRows shape{};
  View shares{};
  View gradient{};
  View result{};

  [[nodiscard]] Grid grid() const { return {shape.rows, shape.width}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t start = row * shape.width;
    const int64_t seen = shape.seen_by(row);
    const float mean = sum_over(columns, shape.padded(seen), [&]<class V>(V, int64_t column) {
      return V::load(shares, start + column) * V::load(gradient, start + column);
    });
    columns(shape.width, [&]<class V>(V, int64_t column) {
      const int64_t at = start + column;
      (column < seen ? V::load(shares, at) * (V::load(gradient, at) - mean) * shape.factor : V(0)).store(result, at);
    });
  }
};

}  // namespace trainsoak::fused
