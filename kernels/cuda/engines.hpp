#pragma once

#include "kernels/cuda/operation_graph.hpp"
#include "kernels/cuda/streams.hpp"

namespace trainsoak::cuda {

// Generous, since a workspace that jumps between versions is a finding. An engine over it is only a last resort.
constexpr int64_t kConvolutionWorkspaceCap = int64_t{4} << 30;

// Convolutions and attention through cuDNN's graph API. Its plans must not run after it is gone.
class Engines {
 public:
  Engines(const Streams& streams, bool deterministic, int most_plans);
  // For a described GPU. Such plans have a name and a workspace size, and cannot run.
  Engines(const std::string& profile, bool deterministic);

  // The heuristic's favourite first.
  const std::vector<Plan>& plans(const auto& record) {
    const auto [known, is_new] = known_.try_emplace(record.description);
    if (is_new) known->second = candidates(graph_of(record));
    return known->second;
  }
  // Each plan holds host memory.
  void keep_only(const std::string& description, const std::string& name);

 private:
  [[nodiscard]] std::vector<Plan> candidates(const OperationGraph& work) const;
  [[nodiscard]] std::optional<Plan> build(const OperationGraph& work, const Descriptor& configuration) const;

  using Handle = Owned<cudnnHandle_t, cudnnDestroy, "cudnnDestroy">;
  static Handle make_handle(cudaStream_t stream);

  // One for each stream, since a handle has streams and events of its own.
  Handle handle_;
  Handle side_handle_;
  const Streams* streams_ = nullptr;
  std::optional<Descriptor> described_gpu_;
  bool deterministic_;
  int most_plans_ = 1;
  std::map<std::string, std::vector<Plan>> known_;
};

// As JSON, in cuDNN's own format.
std::string profile_of_device(int ordinal);

}  // namespace trainsoak::cuda
