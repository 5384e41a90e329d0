#pragma once

#include "bench/measure/runs/devices.hpp"
#include "bench/store/suites/selection.hpp"

namespace trainsoak {

// The cases of a run, for each kind of device.
using CaseLists = std::map<std::string_view, std::vector<CaseSpec>>;

CaseLists select_all_cases(const Selection& selection);
// The same for any two runs that one could finish for the other.
std::string plan_hash(const CaseLists& lists, const DeviceChoice& choice);

// With start-up and the checks that follow a soak. Empty for a case that is counted in steps.
std::optional<double> expected_seconds(const CaseSpec& spec, size_t stacks);
// One of `count` shares that take about equally long.
std::vector<CaseSpec> share_of(const std::vector<CaseSpec>& specs, size_t index, size_t count);

// Leaves in an unfinished result only what need not be run again.
void keep_finished(Result& result, size_t stacks);
bool has_case(const Result& result, const std::string& id, const std::optional<std::string>& host,
              const std::string& device);

// What one device has to do.
struct Task {
  const StackSet* stack_set;
  std::vector<CaseSpec> specs;
};

// All GPUs at the same time, each on a thread of its own, and then the CPU, which their workers would disturb.
// `run` is told whether other tasks run beside its own.
void run_tasks(const std::vector<Task>& tasks, const std::function<void(const Task&, bool)>& run);

}  // namespace trainsoak
