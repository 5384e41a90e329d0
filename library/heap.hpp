#pragma once

#include <cstdint>

namespace trainsoak {

// Since counting started.
int64_t counted_heap_bytes();
// What this library itself holds.
int64_t own_heap_bytes();
// Whether this thread's blocks are the library's own, and are left out.
void set_own_work(bool is_own);

}  // namespace trainsoak
