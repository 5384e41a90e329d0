#pragma once

#include "kernels/gpu/threads.hpp"

// What one block of GPU threads does, written as phases so that the host can run it too. A Block has:
//   index, and `shared`: kSharedFloats of memory;
//   each(phase), which calls phase(thread) for every thread, and in a reduction then waits for them all;
//   each_warp(phase), which calls phase(number, warp). A warp has each(phase) for its lanes, and fold(value, join),
//   which joins value(lane) of the lanes 16 apart, then 8 apart and so on; arrives_last(count, of), which is true for
//   the last of so many blocks. That one sees what the others stored.
namespace trainsoak::gpu {

template <class Use>
TRAINSOAK_KERNEL void with_pack(DataType type, int width, Use use) {
  if (width == 1) {
    use(Pack<1>());
  } else if (type == DataType::f32) {
    use(Pack<4, float>());
  } else if (type == DataType::bf16) {
    use(Pack<8, BFloat16>());
  } else {
    use(Pack<8, Half>());
  }
}

template <bool IsTyped>
struct OwnColumns {
  int64_t first;
  int width;
  DataType type;

  template <class Body>
  TRAINSOAK_KERNEL void operator()(int64_t count, Body body) const {
    if (width == 1 || first + width > count) {
      for (int64_t column = first; column < smaller(first + width, count); ++column) body(Pack<1>(), column);
    } else if constexpr (IsTyped) {
      with_pack(type, 0, [&](auto lanes) { body(lanes, first); });
    } else {
      body(Pack<4>(), first);
    }
  }
};

template <class Body, class Block>
TRAINSOAK_KERNEL void run_block(const Body& body, const CellLayout& layout, Block& block) {
  block.each([&](int own) {
    const int64_t thread = int64_t{block.index} * kBlockThreads + own;
    if (thread >= layout.threads) return;
    const int64_t row =
        layout.threads <= INT32_MAX ? layout.by_row.quotient(static_cast<int>(thread)) : thread / layout.per_row;
    body(row, OwnColumns<Typed<Body>>{(thread - row * layout.per_row) * layout.width, layout.width, layout.type});
  });
}

template <class Warp>
struct WarpColumns {
  Warp warp;
  int width;

  template <class Body>
  TRAINSOAK_KERNEL void of_lane(int lane, int64_t count, Body body) const {
    for (int64_t first = int64_t{lane} * width; first < count; first += int64_t{kWarpThreads} * width)
      OwnColumns<false>{first, width, DataType::f32}(count, body);
  }

  template <class Body>
  TRAINSOAK_KERNEL void operator()(int64_t count, Body body) const {
    warp.each([&](int lane) { of_lane(lane, count, body); });
  }

  template <class Term, class Join>
  [[nodiscard]] TRAINSOAK_KERNEL float fold(int64_t count, float start, Term term, Join join) const {
    const auto share_of = [&](int lane) {
      Pack<1> total = start;
      of_lane(lane, count, [&](auto lanes, int64_t column) { total = fold_lanes(total, term(lanes, column), join); });
      return total;
    };
    return warp.fold(share_of, join).first();
  }
};

template <class Body, class Block>
TRAINSOAK_KERNEL void run_block(const Body& body, const WarpLayout& layout, Block& block) {
  block.each_warp([&]<class Warp>(int number, Warp warp) {
    const int64_t row = int64_t{block.index} * (kBlockThreads / kWarpThreads) + number;
    if (row < layout.rows) body(row, WarpColumns<Warp>{warp, layout.width});
  });
}

struct StripPlace {
  int part;
  int tile;

  TRAINSOAK_KERNEL StripPlace(const StripLayout& layout, int block)
      : part(layout.by_tiles.quotient(block)), tile(block - part * layout.tiles) {}

  [[nodiscard]] TRAINSOAK_KERNEL int64_t first_column(const StripLayout& layout) const {
    return int64_t{tile} * layout.tile_columns();
  }
};

// A thread's rows from `row` on, `step` apart.
TRAINSOAK_KERNEL Rows rows_from(const StripLayout& layout, int64_t row, int64_t step) {
  const bool has_last = row + (layout.depth - 1) * step < layout.grid.rows;
  return {row * layout.grid.columns, step * layout.grid.columns, layout.depth - (has_last ? 0 : 1)};
}

template <Strip Body, class Block>
TRAINSOAK_KERNEL void run_block(const Body& body, const StripLayout& layout, Block& block) {
  const StripPlace place(layout, block.index);
  block.each([&](int thread) {
    const int lane = thread >> layout.across_bits;
    const int64_t column = place.first_column(layout) + (thread - (lane << layout.across_bits)) * layout.width;
    if (column >= layout.grid.columns) return;
    const int64_t row = place.part * layout.depth * layout.lanes() + lane;
    const int64_t left = (layout.grid.rows - row + layout.lanes() - 1) * (1 << layout.across_bits) / kBlockThreads;
    const Rows rows{row * layout.grid.columns, layout.lanes() * layout.grid.columns, smaller(left, layout.depth)};
    with_pack(layout.type, layout.width, [&]<class V>(V) { body.template walk<V>(rows, column); });
  });
}

// Adds the halves of the first `count` shared floats together until `left` of them remain. Both are powers of two.
template <class Block>
TRAINSOAK_KERNEL void fold(Block& block, int count, int left) {
  for (int half = count / 2; half >= left; half /= 2) {
    block.each([&](int thread) {
      for (int i = thread; i < half; i += kBlockThreads) block.shared[i] += block.shared[i + half];
    });
  }
}

// Each block sums its part of a tile, and whichever is done last sums the parts, always in the same order.
template <class Body, class Block>
  requires Strip<Body> && Reduction<Body>
TRAINSOAK_KERNEL void run_block(const Body& body, const StripLayout& layout, Block& block) {
  const StripPlace place(layout, block.index);
  const int columns = layout.tile_columns();
  const int sums = 2 * columns;
  block.each([&](int thread) {
    const int lane = thread >> layout.across_bits;
    const int in_tile = (thread - (lane << layout.across_bits)) * layout.width;
    const int64_t column = place.first_column(layout) + in_tile;
    Rows rows = rows_from(layout, int64_t{place.part} * layout.lanes() + lane, layout.parts * layout.lanes());
    // From the last row to the first: the end of what was just written is still in the cache, and the next kernel
    // finds the start there.
    rows = {(layout.grid.rows - 1) * layout.grid.columns - rows.first, -rows.stride, rows.count};
    with_pack(layout.type, layout.width, [&]<class V>(V) {
      const Sums<V> own = column < layout.grid.columns ? body.template walk<V>(rows, column) : Sums<V>();
      own.first.store(block.shared, lane * sums + in_tile);
      own.second.store(block.shared, lane * sums + columns + in_tile);
    });
  });
  fold(block, layout.lanes() * sums, sums);

  if (layout.parts > 1) {
    using Quad = Pack<4, float>;
    constexpr int kPass = 4 * kBlockThreads;
    const int64_t floats = layout.parts * sums;
    float* const parts = body.partials.sums + place.tile * floats;
    block.each([&](int thread) {
      for (int i = thread; i < sums; i += kBlockThreads) parts[int64_t{place.part} * sums + i] = block.shared[i];
    });
    if (!block.arrives_last(body.partials.arrivals[place.tile], static_cast<uint32_t>(layout.parts))) return;
    block.each([&](int thread) {
      const Rows passes{0, kPass, divide_up(floats - 4 * thread, kPass)};
      fused::sum_rows<Quad>(View{parts}, passes, 4 * thread).store(block.shared, 4 * thread);
    });
    fold(block, kPass, sums);
  }

  block.each([&](int thread) {
    const int64_t column = place.first_column(layout) + thread;
    if (thread < columns && column < layout.grid.columns)
      body.finish(Sums<Pack<1>>{block.shared[thread], block.shared[columns + thread]}, column);
  });
}

}  // namespace trainsoak::gpu
