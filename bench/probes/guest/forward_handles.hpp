#pragma once

#include <span>

#include "bench/probes/ledger.hpp"

namespace trainsoak {

// Whoever links forward_handles.cpp defines this. `amount` is 0 for a release, and a key that comes again was released
// unseen. `caller` is the return address of the call that took it.
void report_held(Held kind, uint64_t key, int64_t amount, const void* caller);

struct Forwarder {
  const char* name;
  void* function;
};
std::span<const Forwarder> handle_forwarders();

}  // namespace trainsoak
