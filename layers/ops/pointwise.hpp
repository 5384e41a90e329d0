#pragma once

#include "kernels/graph.hpp"

namespace trainsoak {

// output = activation(input + addend)
struct Pointwise {
  TensorId input = kNoTensor;
  TensorId addend = kNoTensor;
  TensorId output = kNoTensor;
  Activation activation = Activation::identity;

  [[nodiscard]] Flow flow() const { return {{input, addend}, {output}}; }
  void differentiate(BackwardBuilder& backward) const;
  void reference(reference::Machine& m) const;
  void lower(Lowering& lowering) const;
};

// result = (gradient + addend) × the activation's slope, as saves_input() says to find it.
struct PointwiseGradient {
  TensorId gradient = kNoTensor;
  TensorId addend = kNoTensor;
  TensorId saved = kNoTensor;
  TensorId result = kNoTensor;
  Activation activation = Activation::identity;

  [[nodiscard]] Flow flow() const { return {{gradient, addend, saved}, {result}}; }
  void reference(reference::Machine& m) const;
  void lower(Lowering& lowering) const;
};

}  // namespace trainsoak
