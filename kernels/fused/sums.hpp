#pragma once

#include "kernels/fused/grid.hpp"

namespace trainsoak::fused {

// Sums over rows go in stages, each adding up chunks of this many, which keeps their order fixed and their error small.
constexpr int64_t kChunkRows = 32;

constexpr int64_t chunks_of(int64_t rows) { return divide_up(rows, kChunkRows); }

// Calls body(type) with the type as a constant. A loop inside it is then free of branches between its loads, so a GPU
// thread can have several in flight.
template <class Body>
TRAINSOAK_KERNEL void with_fixed_type(DataType type, Body body) {
  if (type == DataType::f32) {
    body(std::integral_constant<DataType, DataType::f32>());
  } else if (type == DataType::bf16) {
    body(std::integral_constant<DataType, DataType::bf16>());
  } else {
    body(std::integral_constant<DataType, DataType::f16>());
  }
}

template <class V>
TRAINSOAK_KERNEL V sum_rows(View source, int64_t first_row, int64_t end_row, int64_t channels, int64_t column) {
  V sum = 0;
  with_fixed_type(source.type, [&](auto type) {
    TRAINSOAK_UNROLL
    for (int64_t row = first_row; row < end_row; ++row)
      sum = sum + V::load(View{source.data, type}, row * channels + column);
  });
  return sum;
}

// Two [row][channel] tensors that are reduced side by side. The second may be absent.
struct SumPair {
  View first{};
  View second{};
};

// One stage: a row of `sums` for each chunk of rows of `source`.
struct SumChunks {
  static constexpr const char* kName = "sum_chunks";
  SumPair source{};
  SumPair sums{};
  int64_t rows = 0;
  int64_t channels = 0;

  [[nodiscard]] Grid grid() const { return {chunks_of(rows), channels}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t chunk, Columns columns) const {
    const int64_t first = chunk * kChunkRows;
    const int64_t end = smaller(first + kChunkRows, rows);
    columns(channels, [&]<class V>(V, int64_t column) {
      const int64_t at = chunk * channels + column;
      sum_rows<V>(source.first, first, end, channels, column).store(sums.first, at);
      if (source.second) sum_rows<V>(source.second, first, end, channels, column).store(sums.second, at);
    });
  }
};

}  // namespace trainsoak::fused
