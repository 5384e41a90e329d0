#pragma once

#include "kernels/fused/grid.hpp"

namespace trainsoak::fused {

// A fixed amount of arithmetic whose time says how fast the machine is just now. It is our own code, so a slower
// library cannot cancel itself out. Stored baselines hold its times: any change here needs a new kControlVersion.
constexpr int kControlVersion = 1;

struct Control {
  static constexpr const char* kName = "control";
  static constexpr int64_t kColumns = 64;
  static constexpr int kChains = 12;  // independent, to fill the FMA units as a matrix product does
  static constexpr int kRounds = 512;
  float* cells = nullptr;
  int64_t rows = 0;

  [[nodiscard]] Grid grid() const { return {rows, kColumns}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    columns(kColumns, [&]<class V>(V, int64_t column) {
      const V seed = V::load(cells, row * kColumns + column);
      std::array<V, kChains> chains;
      for (int i = 0; i < kChains; ++i) chains[i] = seed + static_cast<float>(i);
      for (int round = 0; round < kRounds; ++round) {
        for (int i = 0; i < kChains; ++i) chains[i] = chains[i] * 0.99F + 0.01F;
      }
      V sum = 0;
      for (int i = 0; i < kChains; ++i) sum = sum + chains[i];
      (sum / static_cast<float>(kChains)).store(cells, row * kColumns + column);
    });
  }
};

// The control's other half: each thread reads what another has just written. When a hypervisor moves two cores onto
// different dies, a step can take half as long again while the arithmetic above takes no longer.
struct Exchange {
  static constexpr const char* kName = "exchange";
  const float* from = nullptr;
  float* to = nullptr;
  int64_t rows = 0;

  [[nodiscard]] Grid grid() const { return {rows, kTile}; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    columns(kTile, [&]<class V>(V, int64_t column) {
      V::load(from, (rows - 1 - row) * kTile + column).store(to, row * kTile + column);
    });
  }
};

}  // namespace trainsoak::fused
