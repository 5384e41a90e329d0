#include "library/heap.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "bench/probes/guest/forward_heap.hpp"
#include "trainsoak/abi.h"

namespace trainsoak {
namespace {

// A peak needs one total for all threads. Outside a count, a call pays only for reading the flag.
std::atomic<bool> is_counting;
std::atomic<int64_t> allocations;
std::atomic<int64_t> allocated_bytes;
std::atomic<int64_t> live_bytes;
std::atomic<int64_t> peak_bytes;
std::atomic<int64_t> own_bytes;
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
int64_t own_heap_bytes() { return own_bytes; }
void set_own_work(bool is_own) { is_own_work = is_own; }

}  // namespace trainsoak

// These are not exported, so only this library's own code calls them.
void* operator new(size_t size) {
  void* const block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  trainsoak::own_bytes += static_cast<int64_t>(malloc_usable_size(block));
  return block;
}

void operator delete(void* block) noexcept {
  trainsoak::own_bytes -= static_cast<int64_t>(malloc_usable_size(block));
  std::free(block);
}

void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }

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
