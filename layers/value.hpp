#pragma once

#include <optional>

#include "kernels/graph.hpp"

namespace trainsoak {

// Axes as they are stored, the outermost first.
using AxisOrder = std::vector<int>;

AxisOrder plain_order(size_t rank);
AxisOrder channels_last(size_t rank);

// A layer's result: a tensor, seen as one sample with PyTorch's axes. They may be stored in any order, so a transpose
// is no operation.
struct Value {
  TensorId tensor = kNoTensor;
  Shape shape{};
  AxisOrder order{};
  bool is_image = false;   // its first axis is channels
  bool is_batched = true;  // a parameter is not
  bool owes_relu = false;
  int64_t vocabulary = 0;  // if it is ids

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] int64_t elements() const { return elements_in(shape); }
  // The batch's first, and 0 for an axis of size 1.
  [[nodiscard]] Shape strides() const;
  // The same, lined up with the last axes of a wider shape.
  [[nodiscard]] Shape strides_within(size_t wider_rank) const;
  [[nodiscard]] bool lies_in(const AxisOrder& other) const;
  [[nodiscard]] AxisOrder order_with_last(int axis) const;
  // Empty if it would have to be copied first.
  [[nodiscard]] std::optional<Value> reshaped(const Shape& other) const;
  // "[64, 7, 7]"
  [[nodiscard]] std::string title() const;
};

}  // namespace trainsoak
