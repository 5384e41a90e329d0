#pragma once

#include "bench/probes/guest/forward_handles.hpp"

// A worker defines malloc, mmap, open and their kin itself, so every library that it loads goes through it.
namespace trainsoak {

// The bytes asked for and not yet freed. Unlike the allocator's own figures it has no rounding and no caches in it.
int64_t live_heap_bytes();

// It hears what report_held is told.
using HeldObserver = void (*)(Held kind, uint64_t key, int64_t amount, const void* caller);

void observe_held(HeldObserver observer);
bool is_observed();

}  // namespace trainsoak
