#pragma once

#include "kernels/fused/pointwise.hpp"
#include "kernels/fused/sums.hpp"

namespace trainsoak::fused {

// Batch normalization's view of its input, and of the statistics that the forward pass leaves for the backward one.
struct NormalizeInput {
  enum Plane : uint8_t { kMean, kInverseDeviation, kGain, kOffset };

  View values{};
  float* statistics = nullptr;
  int64_t rows = 0;
  int64_t channels = 0;

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V statistic(Plane plane, int64_t column) const {
    return V::load(statistics, plane * channels + column);
  }

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V standardized(V x, int64_t column) const {
    return (x - statistic<V>(kMean, column)) * statistic<V>(kInverseDeviation, column);
  }

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V normalized(V x, int64_t column) const {
    return x * statistic<V>(kGain, column) + statistic<V>(kOffset, column);
  }
};

// Sums and sums of squares about the first row, so that a large mean does not cancel the variance away.
struct SumMoments {
  static constexpr const char* kName = "sum_moments";
  NormalizeInput input{};
  SumPair sums{};

  [[nodiscard]] Grid grid() const { return {chunks_of(input.rows), input.channels}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t chunk, Columns columns) const {
    const int64_t end = smaller((chunk + 1) * kChunkRows, input.rows);
    columns(input.channels, [&]<class V>(V, int64_t column) {
      const V pivot = V::load(input.values, column);
      V sum = 0;
      V squares = 0;
      with_fixed_type(input.values.type, [&](auto type) {
        TRAINSOAK_UNROLL
        for (int64_t row = chunk * kChunkRows; row < end; ++row) {
          const V x = V::load(View{input.values.data, type}, row * input.channels + column) - pivot;
          sum = sum + x;
          squares = squares + x * x;
        }
      });
      sum.store(sums.first, chunk * input.channels + column);
      squares.store(sums.second, chunk * input.channels + column);
    });
  }
};

// Turns the last rows of sums into statistics. With no sums it takes the running ones, as inference does.
struct FinishMoments {
  static constexpr const char* kName = "finish_moments";
  NormalizeInput input{};
  SumPair sums{};
  int64_t sum_count = 0;
  const float* scale = nullptr;
  const float* shift = nullptr;
  float* running_mean = nullptr;
  float* running_variance = nullptr;

  [[nodiscard]] Grid grid() const { return {1, input.channels}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t /*row*/, Columns columns) const {
    const int64_t channels = input.channels;
    const auto count = static_cast<float>(input.rows);
    columns(channels, [&]<class V>(V, int64_t column) {
      V mean = V::load(running_mean, column);
      V variance = V::load(running_variance, column);
      if (sums.first) {
        const V centre = sum_rows<V>(sums.first, 0, sum_count, channels, column) / count;
        const V batch_mean = centre + V::load(input.values, column);
        const V batch_variance =
            relu(sum_rows<V>(sums.second, 0, sum_count, channels, column) / count - centre * centre);
        const auto rate = static_cast<float>(kNormMomentum);
        (mean + rate * (batch_mean - mean)).store(running_mean, column);
        (variance + rate * (batch_variance * (count / (count - 1)) - variance)).store(running_variance, column);
        mean = batch_mean;
        variance = batch_variance;
      }
      const V inverse_deviation = 1.0F / square_root(variance + static_cast<float>(kNormEpsilon));
      const V gain = inverse_deviation * V::load(scale, column);
      mean.store(input.statistics, NormalizeInput::kMean * channels + column);
      inverse_deviation.store(input.statistics, NormalizeInput::kInverseDeviation * channels + column);
      gain.store(input.statistics, NormalizeInput::kGain * channels + column);
      (V::load(shift, column) - mean * gain).store(input.statistics, NormalizeInput::kOffset * channels + column);
    });
  }
};

struct ApplyNorm {
  static constexpr const char* kName = "apply_norm";
  NormalizeInput input{};
  View addend{};
  View output{};
  bool with_relu = false;

  [[nodiscard]] Grid grid() const { return {input.rows, input.channels}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    columns(input.channels, [&]<class V>(V, int64_t column) {
      const int64_t at = row * input.channels + column;
      V y = input.normalized(V::load(input.values, at), column);
      if (addend) y = y + V::load(addend, at);
      (with_relu ? relu(y) : y).store(output, at);
    });
  }
};

// The gradient that reaches the normalization. A fused ReLU's mask is worked out again, which beats reading it.
struct NormalizeUpstream {
  NormalizeInput input{};
  View gradient{};
  bool with_relu = false;

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V masked(V g, V x, int64_t column) const {
    return if_greater(input.normalized(x, column), V(with_relu ? 0 : -INFINITY), g, V(0));
  }
};

// The first stage of the gradients of shift and scale.
struct SumNormGradients {
  static constexpr const char* kName = "sum_norm_gradients";
  NormalizeUpstream upstream{};
  SumPair sums{};
  // If it has a result, this makes the gradient first, which is then summed from the cache.
  ActivateGradient source{};

  [[nodiscard]] Grid grid() const { return {chunks_of(upstream.input.rows), upstream.input.channels}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t chunk, Columns columns) const {
    const NormalizeInput& input = upstream.input;
    const int64_t end = smaller((chunk + 1) * kChunkRows, input.rows);
    for (int64_t row = chunk * kChunkRows; source.result && row < end; ++row)
      columns(input.channels, [&]<class V>(V, int64_t column) { source.apply<V>(row * input.channels + column); });
    columns(input.channels, [&]<class V>(V, int64_t column) {
      V shift = 0;
      V scale = 0;
      with_fixed_type(input.values.type, [&](auto type) {
        TRAINSOAK_UNROLL
        for (int64_t row = chunk * kChunkRows; row < end; ++row) {
          const int64_t at = row * input.channels + column;
          const V x = V::load(View{input.values.data, type}, at);
          const V g = upstream.masked(V::load(View{upstream.gradient.data, type}, at), x, column);
          shift = shift + g;
          scale = scale + g * input.standardized(x, column);
        }
      });
      shift.store(sums.first, chunk * input.channels + column);
      scale.store(sums.second, chunk * input.channels + column);
    });
  }
};

struct ApplyNormGradient {
  static constexpr const char* kName = "apply_norm_gradient";
  NormalizeUpstream upstream{};
  const float* shift_gradient = nullptr;
  const float* scale_gradient = nullptr;
  View result{};
  float inverse_rows = 1;

  [[nodiscard]] Grid grid() const { return {upstream.input.rows, upstream.input.channels}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const NormalizeInput& input = upstream.input;
    columns(input.channels, [&]<class V>(V, int64_t column) {
      const int64_t at = row * input.channels + column;
      const V x = V::load(input.values, at);
      const V shared =
          V::load(shift_gradient, column) + input.standardized(x, column) * V::load(scale_gradient, column);
      const V gain = input.statistic<V>(NormalizeInput::kGain, column);
      (gain * (upstream.masked(V::load(upstream.gradient, at), x, column) - shared * inverse_rows)).store(result, at);
    });
  }
};

}  // namespace trainsoak::fused
