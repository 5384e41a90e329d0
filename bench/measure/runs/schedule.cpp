#include "bench/measure/runs/schedule.hpp"

#include <algorithm>
#include <future>
#include <ranges>

#include "bench/base/hash.hpp"
#include "bench/probes/nvml.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

CaseLists select_all_cases(const Selection& selection) {
  CaseLists lists;
  for (const BackendKind* backend : backend_kinds()) lists[backend->name] = select_cases(selection, *backend);
  return lists;
}

std::string plan_hash(const CaseLists& lists, const DeviceChoice& choice) {
  std::string text =
      std::format("{} {}", std::views::transform(choice.devices, &DeviceName::text), choice.threads.value_or(0));
  for (const Stack& stack : choice.stacks) text += "\n" + stack.label;
  for (const auto& [backend, specs] : lists) {
    for (const CaseSpec& spec : specs) {
      text += std::format("\n{} {} {} {} {} {} {} {}", spec.id(backend_named(backend)), spec.content, spec.job.batch,
                          spec.job.seed, spec.steps.value_or(0), spec.seconds, spec.data_hash.value_or(""),
                          spec.injected.value_or(""));
    }
  }
  return hash_text(is_gpu_simulated() ? text + "\nsimulated" : text);
}

std::optional<double> expected_seconds(const CaseSpec& spec, size_t stacks) {
  constexpr double kAroundSoak = 1.3;  // the mean over the quick suite on two cores
  constexpr double kTakingTurns = 10;
  if (spec.steps) return std::nullopt;
  return static_cast<double>(stacks) * (spec.seconds + kAroundSoak + kTakingTurns) - kTakingTurns;
}

std::vector<CaseSpec> share_of(const std::vector<CaseSpec>& specs, size_t index, size_t count) {
  std::vector<double> loads(count);
  std::vector<CaseSpec> share;
  for (const CaseSpec& spec : specs) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += spec.seconds;
    if (lightest == loads.begin() + static_cast<ptrdiff_t>(index)) share.push_back(spec);
  }
  return share;
}

void keep_finished(Result& result, size_t stacks) {
  // Stacks are compared within one sitting, so a case counts only with all of them.
  std::map<CaseKey, size_t> finished;
  for (const Case& each : result.cases)
    finished[CaseKey::across_stacks(each)] += each.status != Status::interrupted ? 1 : 0;
  std::erase_if(result.cases, [&](const Case& each) { return finished[CaseKey::across_stacks(each)] < stacks; });
  result.notes.clear();
}

bool has_case(const Result& result, const std::string& id, const std::optional<std::string>& host,
              const std::string& device) {
  return std::ranges::any_of(result.cases, [&](const Case& each) {
    return each.id == id && each.device == device && each.host == host.value_or(each.host);
  });
}

void run_tasks(const std::vector<Task>& tasks, const std::function<void(const Task&, bool)>& run) {
  const auto is_gpu = [](const Task& task) { return task.stack_set->front().is_gpu(); };
  std::vector<std::future<void>> gpus;
  for (const Task& task : tasks) {
    if (is_gpu(task))
      gpus.push_back(std::async(std::launch::async, run, std::cref(task), std::ranges::count_if(tasks, is_gpu) > 1));
  }
  for (std::future<void>& gpu : gpus) gpu.get();
  for (const Task& task : tasks) {
    if (!is_gpu(task)) run(task, false);
  }
}

}  // namespace trainsoak
