#pragma once

#include <numeric>

#include "kernels/fused/grid.hpp"
#include "kernels/sampler.hpp"
#include "kernels/training_state.hpp"

namespace trainsoak::fused {

struct GatherBatch {
  static constexpr const char* kName = "gather_batch";
  const TrainingState* state = nullptr;
  Sampler sampler{};
  View samples{};  // floating point, or bytes that stand for 0 to 1
  const float* sample_labels = nullptr;
  View batch{};
  float* labels = nullptr;  // if each sample has one
  int64_t batch_size = 0;
  int64_t sample_elements = 0;
  int64_t stored_elements = 0;

  [[nodiscard]] Grid grid() const {
    return {batch_size * divide_up(sample_elements, kTile), smaller(kTile, sample_elements),
            std::gcd(sample_elements, stored_elements)};
  }
  [[nodiscard]] DataType type() const { return batch.type; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t tiles = divide_up(sample_elements, kTile);
    const int64_t slot = row / tiles;
    const int64_t start = row % tiles * kTile;
    const int64_t position = state->samples_seen + slot;
    const int64_t sample = sampler.sample_at(position);
    columns(smaller(kTile, sample_elements - start), [&]<class V>(V, int64_t column) {
      const int64_t from = sample * stored_elements + start + column;
      const V x = samples.type == DataType::u8 ? V::load(static_cast<const uint8_t*>(samples.data), from) / 255.0F
                                               : V::load(samples, from);
      x.store(batch, slot * sample_elements + start + column);
      if (start + column == 0 && labels != nullptr) labels[slot] = sampler.label_at(position, sample_labels[sample]);
    });
  }
};

struct GatherLabels {
  static constexpr const char* kName = "gather_labels";
  const TrainingState* state = nullptr;
  Sampler sampler{};
  const float* sample_labels = nullptr;
  float* labels = nullptr;
  int64_t batch_size = 0;
  int64_t sample_elements = 0;
  int64_t stored_elements = 0;

  [[nodiscard]] Grid grid() const {
    return {batch_size * divide_up(sample_elements, kTile), smaller(kTile, sample_elements), 1};
  }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t tiles = divide_up(sample_elements, kTile);
    const int64_t slot = row / tiles;
    const int64_t start = row % tiles * kTile;
    const int64_t position = state->samples_seen + slot;
    const float* const stored = sample_labels + sampler.sample_at(position) * stored_elements;
    columns(smaller(kTile, sample_elements - start), [&]<class V>(V, int64_t column) {
      for (int64_t i = start + column; i < start + column + V::kWidth; ++i)
        labels[slot * sample_elements + i] = sampler.label_at(position * stored_elements + i, stored[i]);
    });
  }
};

}  // namespace trainsoak::fused
