#pragma once

#include <atomic>
#include <cstdint>

namespace trainsoak {

// Whoever links forward_heap.cpp defines this, and hears of each block that comes or goes. It must not allocate.
void on_heap_change(int64_t bytes);

// While this points to a count that only the calling thread writes, its changes go straight there instead.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::atomic<int64_t>* own_heap_count = nullptr;

}  // namespace trainsoak
