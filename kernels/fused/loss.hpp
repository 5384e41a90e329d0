#pragma once

#include "kernels/fused/pointwise.hpp"
#include "kernels/fused/strips.hpp"
#include "kernels/fused/whole_rows.hpp"
#include "kernels/training_state.hpp"

namespace trainsoak::fused {

// Each row's loss, and the gradient of their mean times the loss scale, which may take the place of the logits.
struct CrossEntropy {
  static constexpr const char* kName = "cross_entropy";
  static constexpr bool kFoldsRows = true;
  const TrainingState* state = nullptr;
  View logits{};
  const float* labels = nullptr;
  float* losses = nullptr;
  View gradient{};
  int64_t rows = 0;
  int64_t classes = 0;

  [[nodiscard]] Grid grid() const { return {rows, classes}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const float label = labels[row];
    const float chosen = load_one(logits, row * classes + static_cast<int64_t>(label));
    const auto logit = [&]<class V>(V, int64_t column) { return V::load(logits, row * classes + column); };
    const float largest = largest_over(columns, classes, logit);
    const auto weight = [&](auto lanes, int64_t column) { return exponential(logit(lanes, column) - largest); };
    const float total = sum_over(columns, classes, weight);
    losses[row] = logf(total) + (largest - chosen);
    if (!gradient) return;
    const float share = state->loss_scale / static_cast<float>(rows);
    const float inverse_total = 1 / total;
    columns(classes, [&]<class V>(V lanes, int64_t column) {
      const V target = if_equal(V::lane_numbers() + static_cast<float>(column), V(label), V(1), V(0));
      ((weight(lanes, column) * inverse_total - target) * share).store(gradient, row * classes + column);
    });
  }
};

// Squared error or binary cross-entropy on logits. A loss is the sum over a tile.
struct ElementLoss {
  static constexpr const char* kName = "element_loss";
  static constexpr bool kFoldsRows = true;
  const TrainingState* state = nullptr;
  View logits{};
  const float* labels = nullptr;
  float* losses = nullptr;
  View gradient{};
  int64_t elements = 0;
  bool is_binary = false;

  [[nodiscard]] Grid grid() const { return {divide_up(elements, kTile), kTile}; }

  // log(1 + x) for x from 0 to 1, as twice the inverse hyperbolic tangent of z.
  template <class V>
  TRAINSOAK_KERNEL static V log_of_one_plus(V x) {
    const V z = x / (2.0F + x);
    V series = 0;
    TRAINSOAK_UNROLL
    for (int power = 13; power > 0; power -= 2) series = series * z * z + 2 / static_cast<float>(power);
    return series * z;
  }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const float share = state->loss_scale / static_cast<float>(elements);
    losses[row] = sum_over(columns, smaller(kTile, elements - row * kTile), [&]<class V>(V, int64_t column) {
      const V x = V::load(logits, row * kTile + column);
      const V label = V::load(labels, row * kTile + column);
      if (gradient)
        ((is_binary ? sigmoid(x) - label : 2.0F * (x - label)) * share).store(gradient, row * kTile + column);
      return is_binary ? relu(x) - x * label + log_of_one_plus(exponential(0.0F - magnitude(x)))
                       : (x - label) * (x - label);
    });
  }
};

// Records the mean loss and moves the state on. Runs last.
struct FinishStep {
  static constexpr const char* kName = "finish_step";
  TrainingState* state = nullptr;
  View losses{};
  int64_t count = 0;
  float terms = 1;  // in all of the losses
  int64_t batch = 0;
  bool trains = true;
  bool scales_loss = false;
  Partials partials{};

  [[nodiscard]] Grid grid() const { return {count, 1}; }
  [[nodiscard]] DataType type() const { return losses.type; }

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL Sums<V> walk(Rows rows, int64_t column) const {
    return {sum_rows<V>(losses, rows, column)};
  }

  template <class V>
  TRAINSOAK_KERNEL void finish(Sums<V> sums, int64_t /*column*/) const {
    const float sum = sums.first.first();
    state->losses[state->steps % kLongestBurst] = sum / terms;
    state->steps += 1;
    state->samples_seen += batch;
    if (!trains) return;
    if (state->overflowed != 0) {
      state->overflowed = 0;
      state->overflows += 1;
      state->steps_at_this_scale = 0;
      state->loss_scale = std::max(state->loss_scale / 2, 1.0F);
      return;
    }
    state->first_correction += static_cast<float>(1 - kAdamFirstDecay) * (1 - state->first_correction);
    state->second_correction += static_cast<float>(1 - kAdamSecondDecay) * (1 - state->second_correction);
    if (scales_loss && ++state->steps_at_this_scale == kStepsBeforeScaleGrows) {
      state->steps_at_this_scale = 0;
      state->loss_scale = std::min(state->loss_scale * 2, 0x1p60F);
    }
  }
};

}  // namespace trainsoak::fused
