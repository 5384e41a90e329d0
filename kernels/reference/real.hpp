#pragma once

#include <cmath>

namespace trainsoak::reference {

// A double that also carries the size of the terms it was made from. An fp32 computation of the same expression is
// off by a few roundings of that size, however much the terms cancel, which gives each element its own tolerance.
struct Real {
  double value = 0;
  double scale = 0;

  Real() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): reads as plain arithmetic
  Real(double exact) : value(exact), scale(std::abs(exact)) {}
  constexpr Real(double result, double size) : value(result), scale(size) {}

  // f(this), given f's value and slope here.
  [[nodiscard]] Real through(double result, double slope) const {
    return {result, std::abs(result) + std::abs(slope) * scale};
  }

  friend Real operator+(Real a, Real b) { return {a.value + b.value, a.scale + b.scale}; }
  friend Real operator-(Real a, Real b) { return {a.value - b.value, a.scale + b.scale}; }
  friend Real operator*(Real a, Real b) {
    return {a.value * b.value, std::abs(a.value) * b.scale + a.scale * std::abs(b.value) - std::abs(a.value * b.value)};
  }
  friend Real operator/(Real a, Real b) { return a * b.through(1 / b.value, 1 / (b.value * b.value)); }
  Real& operator+=(Real other) { return *this = *this + other; }
};

inline Real sqrt(Real x) { return x.through(std::sqrt(x.value), x.value > 0 ? 0.5 / std::sqrt(x.value) : 0); }
inline Real exp(Real x) { return x.through(std::exp(x.value), std::exp(x.value)); }
inline Real log(Real x) { return x.through(std::log(x.value), 1 / x.value); }
inline Real erf(Real x) { return x.through(std::erf(x.value), M_2_SQRTPI * std::exp(-x.value * x.value)); }
inline Real relu(Real x) { return {x.value < 0 ? 0 : x.value, x.scale}; }

}  // namespace trainsoak::reference
