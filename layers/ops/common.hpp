#pragma once

// What the file of an operation needs.
#include <algorithm>
#include <ranges>

#include "kernels/lowering/lowering.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/text.hpp"
#include "layers/backward.hpp"
#include "layers/forward.hpp"
#include "layers/ops/kinds.hpp"

namespace trainsoak {

using reference::Machine;
using reference::Real;

// Of the uniform distribution with this standard deviation.
inline float spread_of(double deviation) { return static_cast<float>(deviation * std::sqrt(3)); }

// An absent tensor reads as 0.
inline Real element_of(TensorId tensor, size_t index, Machine& m) {
  return tensor == kNoTensor ? Real() : m[tensor][index];
}

}  // namespace trainsoak
