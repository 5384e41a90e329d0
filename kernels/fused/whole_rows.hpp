#pragma once

#include "kernels/fused/grid.hpp"

// A kernel that says kFoldsRows may also reduce along its row, in an order that depends only on the row's length. On a
// GPU a warp runs it, and all its threads work out and store the same scalars.
namespace trainsoak {

template <class Body>
concept FoldsRows = Body::kFoldsRows;

// `term` is called as a body of `columns` is, and gives lanes.
template <class Columns, class Term>
TRAINSOAK_KERNEL float sum_over(Columns columns, int64_t count, Term term) {
  return columns.fold(count, 0, term, [](auto a, auto b) { return a + b; });
}

// Passes over NaN.
template <class Columns, class Term>
TRAINSOAK_KERNEL float largest_over(Columns columns, int64_t count, Term term) {
  return columns.fold(count, -INFINITY, term, [](auto a, auto b) { return if_greater(b, a, b, a); });
}

}  // namespace trainsoak
