#pragma once

#include <vector>

#include "kernels/backend.hpp"
#include "kernels/graph.hpp"
#include "kernels/launch.hpp"

namespace trainsoak {

struct MemoryPlan {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

// Places buffers in one arena so that no two that live at the same time overlap.
MemoryPlan plan_memory(const std::vector<BufferNeed>& needs);

// What any back end would need at the least: whatever persists, and what the backward pass keeps from the forward one.
double least_bytes(const Graph& graph, Precision precision);

}  // namespace trainsoak
