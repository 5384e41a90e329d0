#pragma once

#include "kernels/fused/grid.hpp"
#include "kernels/sampler.hpp"
#include "kernels/training_state.hpp"

namespace trainsoak::fused {

// Which elements a layer drops. It follows from the place in the data, so the backward pass and a replay get the same.
struct DropMask {
  uint64_t seed = 0;
  float share = 0;

  // What an element and the next ones are multiplied by.
  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V factors(int64_t samples_seen, int64_t element) const {
    const V draw = V::random(static_cast<uint32_t>(random_bits(seed, samples_seen) + element));
    return if_greater(V(share), draw, V(0), V(1 / (1 - share)));
  }
};

struct Drop {
  static constexpr const char* kName = "drop";
  const TrainingState* state = nullptr;
  DropMask mask{};
  View input{};
  View output{};
  int64_t elements = 0;

  [[nodiscard]] Grid grid() const { return {divide_up(elements, kTile), kTile}; }
  [[nodiscard]] DataType type() const { return output.type; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t samples_seen = state->samples_seen;
    columns(smaller(kTile, elements - row * kTile), [&]<class V>(V, int64_t column) {
      const int64_t at = row * kTile + column;
      (V::load(input, at) * mask.factors<V>(samples_seen, at)).store(output, at);
    });
  }
};

}  // namespace trainsoak::fused
