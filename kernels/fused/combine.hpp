#pragma once

#include "kernels/fused/grid.hpp"

namespace trainsoak::fused {

constexpr int kMostRowAxes = 7;
constexpr int kMostTermAxes = 3;

// The axes that a row's number counts through, the fastest first. That one is the tiles of the columns.
struct RowAxes {
  int rank = 0;
  std::array<int, kMostRowAxes> sizes{};
  std::array<Divisor, kMostRowAxes> by_size;

  explicit RowAxes(int tiles) { add(tiles); }

  void add(int size) {
    by_size.at(rank) = Divisor(size);
    sizes.at(rank++) = size;
  }
};

struct Strided {
  View view{};
  int64_t offset = 0;
  std::array<int64_t, kMostRowAxes> rows{};
  std::array<int64_t, kMostTermAxes> terms{};
  bool spreads = true;  // one element serves all the columns

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V load(int64_t at, int64_t column) const {
    if (!spreads) return V::load(view, at + column);
    return view ? load_one(view, at) : 0;
  }
};

// result = factor × Σ (a + b, or a × b) + addend, with any strides. An absent view reads as 0.
struct Combine {
  static constexpr const char* kName = "combine";
  RowAxes axes;
  Grid shape{};
  int64_t width = 1;  // of all the tiles
  std::array<int64_t, kMostTermAxes> terms{1, 1, 1};
  Strided a{};
  Strided b{};
  Strided result{};
  bool multiplies = false;
  float factor = 1;
  float addend = 0;

  [[nodiscard]] Grid grid() const { return shape; }

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V term(int64_t at_a, int64_t at_b, int64_t column) const {
    const V x = a.load<V>(at_a, column);
    const V y = b.load<V>(at_b, column);
    return multiplies ? x * y : x + y;
  }

  template <class V>
  [[nodiscard]] TRAINSOAK_KERNEL V sum(int64_t at_a, int64_t at_b, int64_t column) const {
    V total = 0;
    for (int64_t k = 0; k < terms[2]; ++k) {
      for (int64_t j = 0; j < terms[1]; ++j) {
        for (int64_t i = 0; i < terms[0]; ++i) {
          total = total + term<V>(at_a + i * a.terms[0] + j * a.terms[1] + k * a.terms[2],
                                  at_b + i * b.terms[0] + j * b.terms[1] + k * b.terms[2], column);
        }
      }
    }
    return total;
  }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    int64_t at_a = a.offset;
    int64_t at_b = b.offset;
    int64_t at = result.offset;
    int64_t count = 0;
    for (int axis = 0, rest = static_cast<int>(row); axis < axes.rank; ++axis) {
      const int outer = axes.by_size[axis].quotient(rest);
      const int64_t place = rest - outer * axes.sizes[axis];
      if (axis == 0) count = smaller(kTile, width - place * kTile);
      at_a += place * a.rows[axis];
      at_b += place * b.rows[axis];
      at += place * result.rows[axis];
      rest = outer;
    }
    // Most only copy or clear, and then the general loop's branches would be most of the work.
    if (terms[0] == 1 && !b.view && !multiplies && factor == 1 && addend == 0 && !(a.view && a.spreads)) {
      return columns(count, [&]<class V>(V, int64_t column) {
        (a.view ? V::load(a.view, at_a + column) : V(0)).store(result.view, at + column);
      });
    }
    columns(count, [&]<class V>(V, int64_t column) {
      const V total = terms[0] == 1 ? term<V>(at_a, at_b, column) : sum<V>(at_a, at_b, column);
      (total * factor + addend).store(result.view, at + column);
    });
  }
};

}  // namespace trainsoak::fused
