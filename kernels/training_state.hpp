#pragma once

#include <array>
#include <cstdint>

#include "kernels/arithmetic.hpp"

namespace trainsoak {

// The most steps that run between two looks from the host.
constexpr int kLongestBurst = 256;

// Everything that changes from step to step lives on the device, because a replayed graph has frozen arguments.
struct TrainingState {
  int64_t steps = 0;
  int64_t samples_seen = 0;
  int64_t overflows = 0;  // updates skipped by loss scaling
  // Adam's 1 − decayᵗ for the next update.
  float first_correction = static_cast<float>(1 - kAdamFirstDecay);
  float second_correction = static_cast<float>(1 - kAdamSecondDecay);
  float loss_scale = 1;
  int32_t steps_at_this_scale = 0;
  int32_t overflowed = 0;
  int32_t saw_non_finite = 0;
  std::array<float, kLongestBurst> losses{};  // a ring indexed by step
};

// For one parameter, the first step (counted from 1) at which it was not finite; 0 for never.
struct NonFiniteSteps {
  int64_t value = 0;
  int64_t gradient = 0;
};

}  // namespace trainsoak
