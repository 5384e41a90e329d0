#pragma once

#include "kernels/arithmetic.hpp"
#include "kernels/fused/grid.hpp"

namespace trainsoak::fused {

// Lets NaN through, so that divergence reaches the loss.
template <class V>
TRAINSOAK_KERNEL V relu(V x) {
  return if_greater(V(0), x, V(0), x);
}

// The standard normal distribution, by Abramowitz and Stegun 26.2.17 (error below 7.5e-8). GELU's derivative needs
// the density anyway, so one exponential serves both.
template <class V>
struct Normal {
  V density;
  V cumulative;

  TRAINSOAK_KERNEL explicit Normal(V x) : density(exponential(x * x * -0.5F) * 0.3989422804F) {
    const V t = 1.0F / (1.0F + 0.2316419F * if_greater(x, V(0), x, 0.0F - x));
    const V tail = density * t *
                   (0.319381530F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
    cumulative = if_greater(x, V(0), 1.0F - tail, tail);
  }
};

template <class V>
TRAINSOAK_KERNEL V magnitude(V x) {
  return if_greater(x, V(0), x, 0.0F - x);
}

template <class V>
TRAINSOAK_KERNEL V sigmoid(V x) {
  const V small = exponential(0.0F - magnitude(x));
  return if_greater(x, V(0), V(1), small) / (1.0F + small);
}

// SiLU and GELU's approximation are x × sigmoid(x × (linear + cubic × x²)).
struct Gate {
  float linear;
  float cubic;

  TRAINSOAK_KERNEL explicit Gate(Activation activation)
      : linear(activation == Activation::silu ? 1 : 1.595769122F),
        cubic(activation == Activation::silu ? 0 : 0.07135481627F) {}

  template <class V>
  TRAINSOAK_KERNEL V operator()(V x) const {
    return sigmoid(x * (linear + cubic * x * x));
  }
};

template <class V>
TRAINSOAK_KERNEL V activated(Activation activation, V x) {
  if (activation <= Activation::relu) return activation == Activation::relu ? relu(x) : x;
  if (activation == Activation::gelu) return x * Normal<V>(x).cumulative;
  if (saves_input(activation)) return x * Gate(activation)(x);
  const float stretch = activation == Activation::tanh ? 2 : 1;
  return stretch * sigmoid(stretch * x) - (stretch - 1);
}

template <class V>
TRAINSOAK_KERNEL V back_through(Activation activation, V saved, V g) {
  if (activation <= Activation::relu) return activation == Activation::relu ? if_greater(saved, V(0), g, V(0)) : g;
  if (activation == Activation::sigmoid) return g * saved * (1.0F - saved);
  if (activation == Activation::tanh) return g * (1.0F - saved * saved);
  if (activation == Activation::gelu) {
    const Normal<V> normal(saved);
    return g * (normal.cumulative + saved * normal.density);
  }
  const Gate gate(activation);
  const V open = gate(saved);
  return g * open * (1.0F + saved * (1.0F - open) * (gate.linear + 3 * gate.cubic * saved * saved));
}

// output = activation(input + addend + bias)
struct Activate {
  static constexpr const char* kName = "activate";
  View input{};
  View addend{};
  const float* bias = nullptr;
  View output{};
  Activation activation = Activation::identity;
  int64_t elements = 0;
  int64_t width = kTile;  // with a bias, the number of channels

  [[nodiscard]] Grid grid() const { return {divide_up(elements, width), width}; }
  [[nodiscard]] DataType type() const { return output.type; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t start = row * width;
    columns(smaller(width, elements - start), [&]<class V>(V, int64_t column) {
      V x = V::load(input, start + column) + V(V::fetch(addend, start + column, bool(addend)));
      if (bias != nullptr) x = x + V::load(bias, column);
      activated(activation, x).store(output, start + column);
    });
  }
};

struct ActivateGradient {
  static constexpr const char* kName = "activate_gradient";
  View gradient{};
  View addend{};
  View saved{};
  View result{};
  Activation activation = Activation::identity;
  int64_t elements = 0;

  [[nodiscard]] Grid grid() const { return {divide_up(elements, kTile), kTile}; }
  [[nodiscard]] DataType type() const { return result.type; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    columns(smaller(kTile, elements - row * kTile), [&]<class V>(V, int64_t column) {
      const int64_t at = row * kTile + column;
      const auto kept = V::fetch(saved, at, bool(saved));
      const V g = V::load(gradient, at) + V(V::fetch(addend, at, bool(addend)));
      back_through(activation, V(kept), g).store(result, at);
    });
  }
};

}  // namespace trainsoak::fused
