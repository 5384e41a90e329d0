#include "layers/memory_plan.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace trainsoak {

MemoryPlan plan_memory(const std::vector<BufferNeed>& needs) {
  MemoryPlan plan{std::vector<int64_t>(needs.size())};
  std::vector<size_t> passing;
  for (size_t i = 0; i < needs.size(); ++i) {
    if (needs[i].last == BufferNeed::kForever) {
      plan.offsets[i] = plan.bytes;
      plan.bytes += round_up(needs[i].bytes, kBufferAlignment);
    } else if (needs[i].bytes > 0) {
      passing.push_back(i);
    }
  }

  // The largest first, each at the lowest offset that is free for all its life.
  struct Placed {
    int64_t start, end;
    int first, last;
  };
  std::vector<Placed> placed;  // by start
  const int64_t floor = plan.bytes;
  std::ranges::stable_sort(passing, std::greater(), [&](size_t i) { return needs[i].bytes; });
  for (const size_t i : passing) {
    const BufferNeed& need = needs[i];
    const int64_t bytes = round_up(need.bytes, kBufferAlignment);
    int64_t start = floor;
    for (const Placed& other : placed) {
      if (other.start >= start + bytes) break;
      if (other.first <= need.last && need.first <= other.last) start = std::max(start, other.end);
    }
    placed.insert(std::ranges::upper_bound(placed, start, {}, &Placed::start),
                  {start, start + bytes, need.first, need.last});
    plan.offsets[i] = start;
    plan.bytes = std::max(plan.bytes, start + bytes);
  }
  return plan;
}

double least_bytes(const Graph& graph, Precision precision) {
  std::set<TensorId> kept;
  std::set<TensorId> made_by_forward;
  for (const Operation& operation : graph.steps.front().operations) {
    for (const TensorId input : operation.inputs()) {
      if (operation.pass != Pass::forward && made_by_forward.contains(input)) kept.insert(input);
    }
    for (const TensorId output : operation.outputs()) {
      if (operation.pass == Pass::forward) made_by_forward.insert(output);
    }
  }
  const bool narrow = precision == Precision::bf16 || precision == Precision::fp16;
  double bytes = 0;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Tensor& tensor = graph.tensors[id];
    if (!tensor.persists() && !kept.contains(id)) continue;
    const bool has_precision = tensor.role == Role::activation || tensor.role == Role::samples;
    const int width = tensor.role == Role::winners || (has_precision && narrow) ? 2 : 4;
    bytes += static_cast<double>(tensor.elements()) * (tensor.role == Role::pixels ? 1 : width);
  }
  return bytes;
}

}  // namespace trainsoak
