#pragma once

#include <cstdint>

namespace trainsoak {

// Whoever links forward_heap.cpp defines this, and hears of each block that comes or goes. It must not allocate.
void on_heap_change(int64_t bytes);

}  // namespace trainsoak
