#pragma once

#include "kernels/fused/strips.hpp"
#include "kernels/fused/whole_rows.hpp"

// How a kernel's grid is dealt out to GPU threads. Neighbouring threads get neighbouring columns, so loads coalesce.
// Nothing here depends on the GPU's model, so neither do the bits of a sum.
namespace trainsoak::gpu {

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
// Two sums for each thread's widest pack.
constexpr int kSharedFloats = kBlockThreads * 2 * 8;

// Enough to dwarf the cost of a launch, without holding every gradient of a large model at once.
constexpr int64_t kUpdateBatchBytes = 32 << 20;
// As Target::workers.
constexpr int64_t kWorkers = 256;

// A kernel whose views all have one type says so, and then runs as code for that type.
template <class Body>
concept Typed = requires(Body body) { body.type(); };

// A thread takes 16 bytes of a row at once, where the rows allow.
constexpr int width_of(Grid grid, DataType type) {
  const auto width = static_cast<int>(16 / size_of(type));
  return grid.alignment % width == 0 ? width : 1;
}

// One pack of one row for each thread.
struct CellLayout {
  DataType type;
  int width;
  int64_t per_row;
  int64_t threads;
  Divisor by_row;

  CellLayout(Grid grid, DataType element)
      : type(element),
        width(width_of(grid, type)),
        per_row(divide_up(grid.columns, width)),
        threads(grid.rows * per_row),
        by_row(static_cast<int>(per_row)) {}

  [[nodiscard]] int64_t blocks() const { return divide_up(threads, kBlockThreads); }
};

// One row for each warp.
struct WarpLayout {
  int64_t rows;
  int width;

  [[nodiscard]] int64_t blocks() const { return divide_up(rows, kBlockThreads / kWarpThreads); }
};

// A block takes a tile of the columns and a part of the rows. Its threads stand 2^across_bits abreast.
struct StripLayout {
  Grid grid;
  DataType type;
  int width;
  int across_bits = 1;
  int tiles = 1;
  int64_t parts = 1;
  int64_t depth = 1;  // the most rows for a thread
  Divisor by_tiles;

  StripLayout(Grid shape, DataType element, bool reduces) : grid(shape), type(element), width(width_of(grid, type)) {
    constexpr int kWidestBits = 5;       // a warp reads 512 bytes in a row
    constexpr int kWidestSumBits = 3;    // narrower tiles leave the last block less to add up
    constexpr int kMostSumBlocks = 264;  // two for each multiprocessor of an H100
    constexpr int kEnoughBlocks = 256;   // with fewer, a thread takes fewer rows
    constexpr int kDepth = 4;            // rows that a thread has in flight
    constexpr int kRowsForOneBlock = 512;
    const int64_t per_row = divide_up(grid.columns, width);
    // One block sums a few rows sooner than several could meet.
    const int widest = !reduces ? kWidestBits : grid.rows <= kRowsForOneBlock ? 1 : kWidestSumBits;
    while (across_bits < widest && (1 << across_bits) < per_row) ++across_bits;
    tiles = static_cast<int>(divide_up(per_row, 1 << across_bits));
    by_tiles = Divisor(tiles);
    const int64_t passes = divide_up(grid.rows, lanes());
    if (reduces) {
      parts =
          grid.rows <= kRowsForOneBlock ? 1 : std::clamp<int64_t>(kMostSumBlocks / tiles, 1, divide_up(passes, kDepth));
      depth = divide_up(passes, parts);
    } else {
      depth = std::clamp<int64_t>(passes * tiles / kEnoughBlocks, 1, kDepth);
      parts = divide_up(passes, depth);
    }
  }

  [[nodiscard]] constexpr int lanes() const { return kBlockThreads >> across_bits; }
  [[nodiscard]] constexpr int tile_columns() const { return width << across_bits; }
  [[nodiscard]] int64_t blocks() const { return parts * tiles; }

  [[nodiscard]] Division division() const {
    return parts == 1 ? Division() : Division{parts, blocks() * 2 * tile_columns(), tiles};
  }
};

template <class Body>
auto layout_of(const Body& body) {
  if constexpr (Strip<Body>) {
    return StripLayout(body.grid(), body.type(), Reduction<Body>);
  } else if constexpr (FoldsRows<Body>) {
    return WarpLayout{body.grid().rows, width_of(body.grid(), DataType::f32)};
  } else if constexpr (Typed<Body>) {
    return CellLayout(body.grid(), body.type());
  } else {
    return CellLayout(body.grid(), DataType::f32);
  }
}

template <class Body>
using LayoutOf =
    std::conditional_t<Strip<Body>, StripLayout, std::conditional_t<FoldsRows<Body>, WarpLayout, CellLayout>>;

}  // namespace trainsoak::gpu
