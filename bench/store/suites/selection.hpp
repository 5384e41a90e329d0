#pragma once

#include "bench/records/case_spec.hpp"
#include "bench/store/suites/onnx.hpp"

namespace trainsoak {

constexpr const char* kQuickSuite = "quick";

// What the command line says about which cases to run. An empty list leaves the choice to the suite or the default.
struct Selection {
  std::vector<std::string> names{};  // suites, built-in workloads and files
  std::vector<Precision> precisions{};
  std::vector<Scenario> scenarios{};
  std::vector<LaunchMode> launches{};
  std::optional<int64_t> steps{};
  std::optional<double> seconds{};
  std::optional<int64_t> batch{};
  Job job{};                          // every case starts from this one
  std::vector<std::string> faults{};  // as --inject takes them
  int stacks = 1;
  ImportOptions import{};
};

// A built-in name or a file.
Workload load_workload(const std::string& name, const ImportOptions& options);
// As a workload file, once it is seen to build.
const std::string& imported_text(const std::string& name, const ImportOptions& options);

// The name of the one suite that is to run, unless options change which cases it has.
std::optional<std::string> whole_suite(const Selection& selection);
// As --stack takes them.
std::vector<std::string> suite_stacks(const Selection& selection);

// Checks every workload and data set, so that bad input stops a run before it starts.
std::vector<CaseSpec> select_cases(const Selection& selection, const BackendKind& backend);

// "heap-leak=64B"
Fault parse_fault(const std::string& text);

}  // namespace trainsoak
