#pragma once

#include <cstdint>

namespace trainsoak {

enum class Activation : uint8_t { identity, relu, gelu };

struct Optimizer {
  enum class Kind : uint8_t { sgd, adamw };
  Kind kind = Kind::sgd;
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
};

// PyTorch's defaults.
constexpr double kAdamFirstDecay = 0.9;
constexpr double kAdamSecondDecay = 0.999;
constexpr double kAdamEpsilon = 1e-8;
constexpr double kNormEpsilon = 1e-5;
constexpr double kNormMomentum = 0.1;
constexpr float kInitialLossScale = 65536;
constexpr int kStepsBeforeScaleGrows = 2000;

// Stands for the winning tap of a pooling window that a fused ReLU shut.
constexpr int kNoWinner = 0xFFFF;

}  // namespace trainsoak
