#pragma once

#include "bench/records/protocol.hpp"
#include "bench/store/suites/onnx.hpp"
#include "kernels/backend_kind.hpp"

namespace trainsoak {

// Every combination of its lists is a case.
struct Group {
  std::vector<std::string> workloads{};  // built-in names, and paths
  const BackendKind* backend = nullptr;  // else any
  std::vector<Precision> precisions{Precision::fp32};
  std::vector<Scenario> scenarios{Scenario::steady};
  std::vector<LaunchMode> launches{LaunchMode::graph};
  std::optional<double> seconds{};
  std::optional<int64_t> steps{};
  std::optional<int64_t> batch{};
  std::optional<double> timeout_seconds{};
  std::optional<int64_t> memory_bytes{};
  std::optional<Tolerances> tolerances{};
  bool is_in_suite = false;
};

struct Suite {
  std::string name{};
  std::vector<Group> groups{};
  std::vector<std::string> stacks{};  // as --stack takes them
};

// The text of a built-in suite or workload, or of a file. A file is read only once, since it may be a pipe.
const std::string& text_named(const std::string& name, const ImportOptions& options = {});

// Empty if the name is a workload's. Throws InputError.
std::optional<Suite> load_suite(const std::string& name);

}  // namespace trainsoak
