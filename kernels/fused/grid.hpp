#pragma once

#include <algorithm>

#include "kernels/fused/pack.hpp"
#include "kernels/geometry.hpp"

// But for those in strips.hpp, each of our kernels is a struct with a grid() and a call operator that takes a row and a
// `columns` function. columns(count, body) calls body(lanes, column) for the caller's share of the first `count`
// columns: all of them in SIMD registers on the CPU, and one pack of them on a GPU thread. But for whole_rows.hpp,
// cells never talk to each other, so any order gives the same bits, and the GPU's kernels can be checked on the host.
namespace trainsoak {

// Columns in a row of a kernel that sees its tensors as flat.
constexpr int64_t kTile = 1024;

struct Grid {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t alignment = columns;  // every row starts at a multiple of this many elements
};

constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// Divides numbers below 2³¹ by multiplying, since pooling would otherwise spend its time on indices.
class Divisor {
 public:
  constexpr explicit Divisor(int divisor = 1) {
    while ((int64_t{1} << (shift_ - 31)) < divisor) ++shift_;
    multiplier_ = divide_up(int64_t{1} << shift_, divisor);
  }

  [[nodiscard]] constexpr int quotient(int value) const { return static_cast<int>((value * multiplier_) >> shift_); }

 private:
  int shift_ = 31;
  int64_t multiplier_ = 0;
};

}  // namespace trainsoak
