#pragma once

#include "kernels/fused/grid.hpp"

namespace trainsoak::fused {

// From [outer][choices][inner] to [outer][count][inner].
struct GatherShape {
  int64_t outer = 1;
  int64_t choices = 1;
  int64_t count = 1;
  int64_t inner = 1;
};

struct Gather {
  static constexpr const char* kName = "gather";
  GatherShape shape{};
  const float* indices = nullptr;
  View source{};
  View result{};

  [[nodiscard]] Grid grid() const { return {shape.outer * shape.count, shape.inner}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t from = row / shape.count * shape.choices + static_cast<int64_t>(indices[row % shape.count]);
    columns(shape.inner, [&]<class V>(V, int64_t column) {
      V::load(source, from * shape.inner + column).store(result, row * shape.inner + column);
    });
  }
};

// Adds to the result. Each row of the grid owns a range of the choices, and goes through all the indices in order. So
// no two add to one element, and no sum depends on timing.
struct Scatter {
  static constexpr const char* kName = "scatter";
  GatherShape shape{};
  int64_t ranges = 1;
  const float* indices = nullptr;
  View gradient{};
  View result{};

  [[nodiscard]] Grid grid() const { return {shape.outer * ranges, shape.inner}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    const int64_t outer = row / ranges;
    const int64_t first = shape.choices * (row % ranges) / ranges;
    const int64_t end = shape.choices * (row % ranges + 1) / ranges;
    for (int64_t i = 0; i < shape.count; ++i) {
      const auto index = static_cast<int32_t>(indices[i]);
      if (static_cast<uint64_t>(index - first) >= static_cast<uint64_t>(end - first)) continue;
      columns(shape.inner, [&]<class V>(V, int64_t column) {
        const int64_t to = (outer * shape.choices + index) * shape.inner + column;
        (V::load(result, to) + V::load(gradient, (outer * shape.count + i) * shape.inner + column)).store(result, to);
      });
    }
  }
};

}  // namespace trainsoak::fused
