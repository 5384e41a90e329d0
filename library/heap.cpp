#include "library/heap.hpp"

#include <atomic>
#include <cstdlib>

#include "bench/probes/forward_heap.hpp"
#include "trainsoak/abi.h"

namespace trainsoak {
namespace {

// A peak needs one total for all threads. Outside a count, a call pays only for reading the flag.
std::atomic<bool> is_counting;
std::atomic<int64_t> allocations;
std::atomic<int64_t> allocated_bytes;
std::atomic<int64_t> live_bytes;
std::atomic<int64_t> peak_bytes;
[[gnu::tls_model("initial-exec")]] thread_local bool is_own_work = false;

}  // namespace

void on_heap_change(int64_t bytes) {
  if (!is_counting.load(std::memory_order_relaxed) || is_own_work) return;
  const int64_t live = live_bytes += bytes;
  if (bytes <= 0) return;
  ++allocations;
  allocated_bytes += bytes;
  for (int64_t peak = peak_bytes; live > peak && !peak_bytes.compare_exchange_weak(peak, live);) continue;
}

int64_t counted_heap_bytes() { return live_bytes; }
void set_own_work(bool is_own) { is_own_work = is_own; }

}  // namespace trainsoak

int trainsoak_start_counting() {
  using namespace trainsoak;
  allocations = 0;
  is_counting = true;
  void* volatile block = std::malloc(1);  // goes wherever the program's own calls go
  std::free(block);
  const bool is_seen = allocations > 0;
  allocations = allocated_bytes = live_bytes = peak_bytes = 0;
  return is_seen ? 1 : 0;
}

trainsoak_heap trainsoak_stop_counting() {
  using namespace trainsoak;
  is_counting = false;
  return {allocations, allocated_bytes, live_bytes, peak_bytes};
}
