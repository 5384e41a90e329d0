#pragma once

#include "bench/stacks/stack.hpp"
#include "bench/supervise/worker_process.hpp"

namespace trainsoak {

// A device and a stack, and the worker that runs on them.
struct Platform {
  std::string backend{};  // cpu or cuda
  std::string device{};   // cpu, cuda:0, or the name of a described GPU
  int ordinal = 0;
  std::optional<std::string> profile{};  // of a described GPU
  Stack stack{};
  Launcher launcher{};
  std::shared_ptr<LinkFolder> links{};
  DeviceDescription description{};
  std::map<std::string, std::string> lacking{};  // precisions, with the reason
  Hardware hardware{};
  StackRecord record{};

  [[nodiscard]] bool is_gpu() const { return backend == "cuda"; }
  [[nodiscard]] Request open_request() const;
};

// A library under test came from outside the stack, so nothing measured with it may be used.
struct ForeignLibrary : WorkerFailure {
  ForeignLibrary(const Stack& stack, const std::string& path);
};

// Checks what a worker has loaded, and adds it to the record.
void note_files(const Reply& reply, const Stack& stack, StackRecord& record);

struct Platforms {
  std::vector<Platform> found{};
  std::string why_none{};
  bool has_no_gpu = false;                         // as against one that these libraries cannot use
  std::map<std::string, std::string> libraries{};  // known even with no device
  std::vector<std::string> broken{};               // GPUs that are there and cannot be used
};

// These start workers to find out. With the default stack, CUDA's libraries are looked for in the listed stacks if the
// loader does not find them.
Platforms find_cpu(const Stack& stack, std::optional<int> threads);
Platforms find_gpus(const Stack& stack, std::optional<int> ordinal = std::nullopt);
// Only the versions, and whether there is a driver for them.
Platforms survey_cuda(const Stack& stack);
Platforms find_described_gpu(const Stack& stack, const std::string& name, const std::string& profile);

}  // namespace trainsoak
