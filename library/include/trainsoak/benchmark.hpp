#pragma once

#include <benchmark/benchmark.h>

#include "trainsoak/abi.h"

namespace trainsoak {
inline namespace api {

// Pass one to benchmark::RegisterMemoryManager. Each benchmark's JSON then has max_bytes_used, the peak of the heap
// above where it started, which `trainsoak compare` judges.
class MemoryManager : public benchmark::MemoryManager {
 public:
  void Start() override { is_counting_ = trainsoak_start_counting() != 0; }

  void Stop(Result& result) override {
    const trainsoak_heap heap = trainsoak_stop_counting();
    if (!is_counting_) return;
    result.num_allocs = heap.allocations;
    result.max_bytes_used = heap.peak_bytes;
    result.total_allocated_bytes = heap.allocated_bytes;
    result.net_heap_growth = heap.live_bytes;
  }

  // Google Benchmark before 1.8 wants this one too.
  virtual void Stop(Result* result) { Stop(*result); }  // NOLINT(readability-identifier-naming,modernize-use-override)

 private:
  bool is_counting_ = false;
};

}  // namespace api
}  // namespace trainsoak
