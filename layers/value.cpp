#include "layers/value.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "kernels/text.hpp"

namespace trainsoak {

AxisOrder plain_order(size_t rank) { return {std::from_range, std::views::iota(0, static_cast<int>(rank))}; }

AxisOrder channels_last(size_t rank) {
  AxisOrder order = plain_order(rank);
  std::ranges::rotate(order, order.begin() + 1);
  return order;
}

Shape Value::strides() const {
  Shape steps(shape.size() + 1);
  int64_t step = 1;
  for (const int axis : std::views::reverse(order)) {
    steps[axis + 1] = shape[axis] > 1 ? step : 0;
    step *= shape[axis];
  }
  steps.front() = is_batched ? step : 0;
  return steps;
}

Shape Value::strides_within(size_t wider_rank) const {
  Shape steps = strides();
  steps.insert(steps.begin() + 1, wider_rank - shape.size(), 0);
  return steps;
}

bool Value::lies_in(const AxisOrder& other) const {
  Value moved = *this;
  moved.order = other;
  return moved.strides() == strides();
}

AxisOrder Value::order_with_last(int axis) const {
  AxisOrder moved = order;
  std::erase(moved, axis);
  moved.push_back(axis);
  return moved;
}

// From the last axis on, each new one is cut from a run of old ones that lie in their own order.
std::optional<Value> Value::reshaped(const Shape& other) const {
  const Shape old_strides = strides();
  Shape steps(other.size());
  int unread = rank();
  int64_t left = 1;  // of the run
  int64_t step = 1;
  for (size_t axis = other.size(); axis-- > 0;) {
    while (left % other[axis] != 0) {
      if (shape[--unread] == 1) continue;
      if (left == 1) step = old_strides[unread + 1];
      if (old_strides[unread + 1] != step * left) return std::nullopt;
      left *= shape[unread];
    }
    steps[axis] = step;
    step *= other[axis];
    left /= other[axis];
  }
  Value view = *this;
  view.shape = other;
  view.order = plain_order(other.size());
  view.is_image = false;
  std::ranges::stable_sort(view.order, std::greater(), [&](int axis) { return steps[axis]; });
  return view;
}

std::string Value::title() const { return std::format("[{}]", join(shape, ", ")); }

}  // namespace trainsoak
