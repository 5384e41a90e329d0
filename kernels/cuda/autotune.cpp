#include "kernels/cuda/autotune.hpp"

#include <algorithm>

#include "kernels/cuda/runtime.hpp"
#include "kernels/errors.hpp"

namespace trainsoak::cuda {
namespace {

float milliseconds_of(const Plan& plan, Operands operands, cudaStream_t stream) {
  constexpr int kTrials = 5;
  constexpr int kCallsPerTrial = 4;
  const Allocation workspace = plan.workspace_bytes > 0 ? allocate(plan.workspace_bytes) : nullptr;
  operands.workspace = workspace.get();
  const Call call = plan.bind(operands);
  // As a graph, or a short kernel would be timed by how long the host takes to queue it.
  const GraphExecutable graph = record_graph(stream, [&] {
    for (int i = 0; i < kCallsPerTrial; ++i) call();
  });
  const Event start = make_event();
  const Event end = make_event();
  float best = INFINITY;
  for (int trial = 0; trial < kTrials; ++trial) {
    check(cudaEventRecord(start.get(), stream), "cudaEventRecord");
    check(cudaGraphLaunch(graph.get(), stream), "cudaGraphLaunch");
    check(cudaEventRecord(end.get(), stream), "cudaEventRecord");
    best = std::min(best, milliseconds_between(start, end));
  }
  return best;
}

}  // namespace

size_t fastest_plan(std::span<const Plan> plans, std::array<int64_t, 4> operand_bytes, cudaStream_t stream) {
  constexpr int kSmallInEveryType = 0x2C;
  std::array<Allocation, 4> scratch;
  Operands operands;
  for (size_t i = 0; i < scratch.size(); ++i) {
    if (operand_bytes.at(i) == 0) continue;
    scratch.at(i) = allocate(operand_bytes.at(i));
    operands.data.at(i) = scratch.at(i).get();
    check(cudaMemsetAsync(operands.data.at(i), kSmallInEveryType, operand_bytes.at(i), stream), "cudaMemsetAsync");
  }
  std::vector<float> times;
  for (const Plan& plan : plans) {
    try {
      times.push_back(milliseconds_of(plan, operands, stream));
    } catch (const OutOfMemory&) {
      times.push_back(INFINITY);
    } catch (const Unsupported&) {
      times.push_back(INFINITY);
    }
  }
  const auto fastest = std::ranges::min_element(times);
  if (std::isinf(*fastest)) throw Unsupported("none of the library's candidates ran while autotuning");
  return fastest - times.begin();
}

}  // namespace trainsoak::cuda
