#pragma once

#include <boost/mp11/list.hpp>

#include "kernels/fused/kernel.hpp"
#include "kernels/gpu/threads.hpp"
#include "kernels/opencl/patches.hpp"

// How our kernels are dealt out to work-items. OpenCL promises neither warps nor that one work-group sees another's
// stores, so a row that is folded gets a work-group of its own, and a reduction takes two launches.
namespace trainsoak::opencl {

// CLBlast's result has the type of its operands.
struct Widen {
  static constexpr const char* kName = "widen";
  View narrow{};
  View wide{};
  int64_t elements = 0;

  [[nodiscard]] Grid grid() const { return {divide_up(elements, kTile), kTile}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    columns(smaller(kTile, elements - row * kTile), [&]<class V>(V, int64_t column) {
      V::load(narrow, row * kTile + column).store(wide, row * kTile + column);
    });
  }
};

// A kernel's place in this is its number in the module.
using AnyKernel = boost::mp11::mp_push_back<Kernel, Unfold, Fold, Widen>;

// First each work-item sums one pack of columns over a part of the rows. Then one for each column sums the parts.
struct SumLayout {
  Grid grid;
  DataType type;
  int width = gpu::width_of(grid, type);
  int64_t per_row = divide_up(grid.columns, width);
  int64_t parts = std::clamp<int64_t>(std::min(grid.rows / 32, (1 << 15) / per_row), 1, 1024);
  bool finishes = false;

  [[nodiscard]] Division division() const { return {parts, parts * 2 * grid.columns}; }
  [[nodiscard]] int64_t items() const { return finishes ? grid.columns : parts * per_row; }
};

// What a kernel is given, in a buffer, since a device need take no more than 1 KiB by value.
template <class Body>
struct Arguments {
  Body body;
  std::conditional_t<Reduction<Body>, SumLayout, gpu::LayoutOf<Body>> layout;
};

}  // namespace trainsoak::opencl
