#pragma once

#include "layers/forward.hpp"

namespace trainsoak {

// Where an index over some axes falls in a tensor.
struct Access {
  TensorId tensor = kNoTensor;
  Shape strides{};
  int64_t offset = 0;
};

// result = factor × Σ (a + b, or a × b) + addend, for every index. The sum is over the axes along which the result has
// a stride of 0. Copying, transposing, slicing, broadcasting and reducing are all this, and so are their gradients.
struct TensorSweep {
  Shape sizes{};
  Access a{};
  Access b{};
  Access result{};
  bool multiplies = false;
  double factor = 1;
  double addend = 0;

  // Its tensors may be any buffers.
  void lower(Lowering& lowering) const;
};

// Sweeps that write parts of one tensor. What none of them writes is 0.
struct Sweeps {
  std::vector<TensorSweep> parts;

  [[nodiscard]] Flow flow() const;
  [[nodiscard]] Accuracy accuracy() const;
  void differentiate(BackwardBuilder& backward) const;
  void reference(reference::Machine& m) const;
  void lower(Lowering& lowering) const;
};

inline Access whole(const Value& value) { return {value.tensor, value.strides()}; }
Shape with_batch(const ForwardBuilder& net, Shape sample);
void emit_sweeps(ForwardBuilder& net, std::vector<TensorSweep> parts);
// a + b or a × b, by NumPy's rules for the shapes of one sample.
Value broadcast(ForwardBuilder& net, const Value& a, const Value& b, bool multiplies);

}  // namespace trainsoak
