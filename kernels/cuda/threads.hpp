#pragma once

#include "kernels/fused/grid.hpp"

// How a kernel's grid is dealt out to GPU threads. Neighbouring threads get neighbouring columns, so loads coalesce.
namespace trainsoak::cuda {

struct ThreadLayout {
  int width;  // columns for each thread
  int64_t per_row;
  int64_t threads;
  Divisor by_row;

  explicit ThreadLayout(Grid grid)
      : width(grid.aligned ? kPackWidth : 1),
        per_row(divide_up(grid.columns, width)),
        threads(grid.rows * per_row),
        by_row(static_cast<int>(per_row)) {}
};

struct OwnColumns {
  int64_t first;
  int width;

  template <class Body>
  TRAINSOAK_KERNEL void operator()(int64_t count, Body body) const {
    if (width == kPackWidth && first + kPackWidth <= count) {
      body(Pack<kPackWidth>(), first);
      return;
    }
    for (int64_t column = first; column < smaller(first + width, count); ++column) body(Pack<1>(), column);
  }
};

template <class Body>
TRAINSOAK_KERNEL void run_thread(const Body& body, const ThreadLayout& layout, int64_t thread) {
  const int64_t row =
      layout.threads <= INT32_MAX ? layout.by_row.quotient(static_cast<int>(thread)) : thread / layout.per_row;
  body(row, OwnColumns{(thread - row * layout.per_row) * layout.width, layout.width});
}

}  // namespace trainsoak::cuda
