#pragma once

#include "kernels/fused/strips.hpp"
#include "kernels/fused/whole_rows.hpp"

// Layer normalization, and RMS normalization, which takes the mean to be 0.
namespace trainsoak::fused {

struct NormedRows {
  View values{};
  float* statistics = nullptr;  // [row][mean, 1 / deviation]
  const float* scale = nullptr;
  int64_t rows = 0;
  int64_t width = 0;
  bool centres = true;
};

struct NormalizeRows {
  static constexpr const char* kName = "normalize_rows";
  static constexpr bool kFoldsRows = true;
  NormedRows input{};
  const float* shift = nullptr;
  View output{};
  float epsilon = 0;

  [[nodiscard]] Grid grid() const { return {input.rows, input.width}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const auto count = static_cast<float>(input.width);
    const auto x = [&]<class V>(V, int64_t column) { return V::load(input.values, row * input.width + column); };
    const float mean = input.centres ? sum_over(columns, input.width, x) / count : 0;
    const float squares = sum_over(columns, input.width, [&](auto lanes, int64_t column) {
      const auto centred = x(lanes, column) - mean;
      return centred * centred;
    });
    const float inverse_deviation = 1 / sqrtf(squares / count + epsilon);
    input.statistics[2 * row] = mean;
    input.statistics[2 * row + 1] = inverse_deviation;
    columns(input.width, [&]<class V>(V lanes, int64_t column) {
      const V y = (x(lanes, column) - mean) * inverse_deviation * V::load(input.scale, column);
      (shift != nullptr ? y + V::load(shift, column) : y).store(output, row * input.width + column);
    });
  }
};

struct NormalizeRowsGradient {
  static constexpr const char* kName = "normalize_rows_gradient";
  static constexpr bool kFoldsRows = true;
  NormedRows input{};
  View gradient{};
  View result{};

  [[nodiscard]] Grid grid() const { return {input.rows, input.width}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const auto count = static_cast<float>(input.width);
    const int64_t start = row * input.width;
    const float mean = input.statistics[2 * row];
    const float inverse_deviation = input.statistics[2 * row + 1];
    const auto x = [&]<class V>(V, int64_t column) {
      return (V::load(input.values, start + column) - mean) * inverse_deviation;
    };
    const auto g = [&]<class V>(V, int64_t column) {
      return V::load(gradient, start + column) * V::load(input.scale, column);
    };
    const float level = input.centres ? sum_over(columns, input.width, g) / count : 0;
    const float slope = sum_over(columns, input.width,
                                 [&](auto lanes, int64_t column) { return g(lanes, column) * x(lanes, column); }) /
                        count;
    columns(input.width, [&](auto lanes, int64_t column) {
      ((g(lanes, column) - (level + x(lanes, column) * slope)) * inverse_deviation).store(result, start + column);
    });
  }
};

// The gradients of shift and scale.
struct SumRowNormGradients {
  static constexpr const char* kName = "sum_row_norm_gradients";
  NormedRows input{};
  View gradient{};
  float* shift_gradient = nullptr;
  float* scale_gradient = nullptr;
  Partials partials{};

  [[nodiscard]] Grid grid() const { return {input.rows, input.width}; }
  [[nodiscard]] DataType type() const { return gradient.type; }

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL Sums<V> walk(Rows rows, int64_t column) const {
    const int64_t step = rows.stride / input.width;
    int64_t row = rows.first / input.width;
    Sums<V> sums;
    const auto add = [&](int64_t /*at*/, V x, V g) {
      sums = {sums.first + g, sums.second + g * (x - input.statistics[2 * row]) * input.statistics[2 * row + 1]};
      row += step;
    };
    rows.each<V>(column, add, input.values, gradient);
    return sums;
  }

  template <class V>
  TRAINSOAK_KERNEL void finish(Sums<V> sums, int64_t column) const {
    if (shift_gradient != nullptr) sums.first.store(shift_gradient, column);
    sums.second.store(scale_gradient, column);
  }
};

}  // namespace trainsoak::fused
