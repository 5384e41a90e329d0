#pragma once

#include <cstdint>

namespace trainsoak {

enum class Activation : uint8_t { identity, relu, sigmoid, tanh, gelu, gelu_tanh, silu };

// The derivatives of the others are worked out from their output.
constexpr bool saves_input(Activation activation) { return activation >= Activation::gelu; }

struct Optimizer {
  enum class Kind : uint8_t { sgd, adamw, adam };
  Kind kind = Kind::sgd;
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;

  [[nodiscard]] constexpr bool is_adaptive() const { return kind != Kind::sgd; }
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
