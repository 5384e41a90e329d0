#pragma once

#include "kernels/arithmetic.hpp"
#include "kernels/fused/grid.hpp"
#include "kernels/training_state.hpp"

namespace trainsoak::fused {

struct ParameterSlice {
  float* value = nullptr;
  View working_copy{};
  View gradient{};
  float* first_moment = nullptr;
  float* second_moment = nullptr;
  NonFiniteSteps* non_finite = nullptr;
  int64_t elements = 0;
  int64_t first_row = 0;
};

// Many parameters in one launch, a tile to a row. The size keeps a kernel's arguments under CUDA's 4 KiB.
struct ParameterGroup {
  static constexpr int kCapacity = 40;
  TrainingState* state = nullptr;
  std::array<ParameterSlice, kCapacity> slices{};
  int count = 0;
  int64_t rows = 0;

  void add(ParameterSlice slice) {
    slice.first_row = rows;
    rows += divide_up(slice.elements, kTile);
    slices.at(count++) = slice;
  }

  // Calls body(lanes, slice, index in the slice) for the caller's share of a row.
  template <class Columns, class Body>
  TRAINSOAK_KERNEL void visit(int64_t row, Columns columns, Body body) const {
    int index = count - 1;
    while (slices[index].first_row > row) --index;
    const ParameterSlice slice = slices[index];
    const int64_t start = (row - slice.first_row) * kTile;
    columns(smaller(kTile, slice.elements - start),
            [&](auto lanes, int64_t column) { body(lanes, slice, start + column); });
  }

  // Threads that race here all write the same values.
  TRAINSOAK_KERNEL void note(int64_t& first_step) const {
    if (first_step == 0) first_step = state->steps + 1;
    state->saw_non_finite = 1;
  }
};

// With loss scaling, one overflow anywhere must call off the whole update.
struct FindOverflow {
  static constexpr const char* kName = "find_overflow";
  ParameterGroup group{};

  [[nodiscard]] Grid grid() const { return {group.rows, kTile}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    group.visit(row, columns, [&]<class V>(V, const ParameterSlice& slice, int64_t at) {
      if (V::load(slice.gradient, at).is_finite()) return;
      group.state->overflowed = 1;
      if (group.state->loss_scale <= 1) group.note(slice.non_finite->gradient);  // scaling can do no more
    });
  }
};

struct UpdateParameters {
  static constexpr const char* kName = "update_parameters";
  ParameterGroup group{};
  Optimizer::Kind kind = Optimizer::Kind::sgd;
  float learning_rate = 0;
  float momentum = 0;
  float weight_decay = 0;

  [[nodiscard]] Grid grid() const { return {group.rows, kTile}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const TrainingState& state = *group.state;
    const bool adam = kind != Optimizer::Kind::sgd;
    const bool decays_gradient = kind == Optimizer::Kind::adam;
    const float kept = decays_gradient ? 1 : 1 - learning_rate * weight_decay;
    const bool skips = state.overflowed != 0;
    const float unscale = 1 / state.loss_scale;
    const float adam_rate = learning_rate / state.first_correction;
    const float deviation_factor = 1 / sqrtf(state.second_correction);
    group.visit(row, columns, [&]<class V>(V, const ParameterSlice& slice, int64_t at) {
      V value = V::load(slice.value, at);
      V first = slice.first_moment != nullptr ? V::load(slice.first_moment, at) : V(0);
      V second = adam ? V::load(slice.second_moment, at) : V(0);
      V g = skips ? V(0) : V::load(slice.gradient, at) * unscale;
      if (!(value + g).is_finite()) [[unlikely]] {
        group.note(value.is_finite() ? slice.non_finite->gradient : slice.non_finite->value);
      }
      if (skips) return;
      if (adam) {
        if (decays_gradient) g = g + weight_decay * value;
        first = first + (g - first) * static_cast<float>(1 - kAdamFirstDecay);
        second = second + (g * g - second) * static_cast<float>(1 - kAdamSecondDecay);
        first.store(slice.first_moment, at);
        second.store(slice.second_moment, at);
        value = value * kept -
                adam_rate * first / (square_root(second) * deviation_factor + static_cast<float>(kAdamEpsilon));
      } else {
        if (slice.first_moment != nullptr) {
          g = g + momentum * first;
          g.store(slice.first_moment, at);
        }
        value = value - learning_rate * g;
      }
      value.store(slice.value, at);
      if (slice.working_copy) value.store(slice.working_copy, at);
    });
  }
};

}  // namespace trainsoak::fused
