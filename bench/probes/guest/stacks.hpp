#pragma once

#include <link.h>

#include <span>

#include "bench/probes/guest/python.hpp"

// Gives each distinct call stack one entry in a ledger.
namespace trainsoak {

inline uint64_t mix(uint64_t hash, uint64_t value) {
  const unsigned __int128 product =
      static_cast<unsigned __int128>(hash ^ value ^ 0x2D358DCCAA6C78A5) * 0x9E3779B97F4A7C15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// Whoever links stacks.cpp defines this. Null for generated code, and for all code where stacks cannot be unwound.
const link_map* module_at(const void* address);

void describe_program(Ledger& ledger);

struct FoundStack {
  const Ledger::Stack* stack = nullptr;  // null if there is no room
  bool is_new = false;
};
// The calling thread's, from the frame that `caller` returns to.
FoundStack current_stack(Ledger& ledger, Held kind, const void* caller);

// One that something else has recorded.
const Ledger::Stack* given_stack(Ledger& ledger, Held kind, std::span<const python::Line> lines);

}  // namespace trainsoak
