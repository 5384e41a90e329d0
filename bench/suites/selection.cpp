#include "bench/suites/selection.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "bench/records/hash.hpp"
#include "bench/suites/built_in.hpp"
#include "layers/idx.hpp"
#include "layers/input.hpp"

namespace trainsoak {
namespace {

constexpr double kNamedSeconds = 5;

// Every combination of its lists is a case.
struct Group {
  std::vector<std::string> workloads;
  std::vector<Precision> precisions{Precision::fp32};
  std::vector<Scenario> scenarios{Scenario::steady};
  std::vector<LaunchMode> launches{LaunchMode::graph};
  double seconds = kNamedSeconds;
  bool is_suite = false;
};

std::vector<Group> quick_suite(bool on_gpu) {
  using enum Precision;
  using enum Scenario;
  std::vector<Group> groups{{{"mlp-small", "mlp-wide", "convnet", "resnet18", "mobilenet"}, {fp32, bf16}},
                            {{"mlp-small", "convnet"}, {fp32}, {refit, threads, reshape, infer}}};
  if (on_gpu) {
    groups[1].workloads = {"convnet"};
    groups.insert(groups.end(), {{{"convnet"}, {tf32, fp16}}, {{"resnet50"}, {bf16}}});
  }
  for (Group& group : groups) {
    group.launches = {LaunchMode::graph, LaunchMode::direct};
    group.seconds = on_gpu ? 1.2 : 2;
    group.is_suite = true;
  }
  return groups;
}

std::vector<Group> groups_of(const Selection& selection, bool on_gpu) {
  std::vector<Group> groups;
  for (const std::string& name : selection.names) {
    // With several stacks, the time goes to taking turns.
    const Group named{.workloads = {name}, .seconds = selection.stacks > 1 ? 1.5 : kNamedSeconds};
    std::ranges::copy(name == kQuickSuite ? quick_suite(on_gpu) : std::vector{named}, std::back_inserter(groups));
  }
  for (Group& group : groups) {
    if (!selection.precisions.empty()) group.precisions = selection.precisions;
    if (!selection.scenarios.empty()) group.scenarios = selection.scenarios;
    if (!selection.launches.empty()) group.launches = selection.launches;
    if (!on_gpu) group.launches = {LaunchMode::direct};
  }
  return groups;
}

std::string hash_of(const Dataset& dataset) {
  uint64_t hash = 0;
  for (const auto* part : {&dataset.train.pixels, &dataset.train.labels, &dataset.test.pixels, &dataset.test.labels}) {
    hash = hash_bytes(std::as_bytes(std::span(*part)), hash);
  }
  return fmt::format("{:016x}", hash);
}

// All that the cases of one workload have in common.
CaseSpec common_spec(const std::string& name, const Selection& selection, const Group& group) {
  Workload workload = load_workload(name);
  workload.batch = selection.batch.value_or(workload.batch);
  const bool trains =
      std::ranges::any_of(group.scenarios, [](Scenario scenario) { return scenario != Scenario::infer; });
  build_model(workload, {{workload.batch, workload.input, trains ? StepKind::train : StepKind::infer}}, {}, 0);
  CaseSpec spec{.name = workload.name,
                .content = hash_text(canonical_form(workload)),
                .job = {.workload_text = workload.text,
                        .workload_source = workload.source,
                        .batch = workload.batch,
                        .seed = selection.seed},
                .steps = selection.steps,
                .seconds = selection.seconds.value_or(group.seconds),
                .may_run_on = !selection.seconds,
                .was_named = !group.is_suite};
  if (selection.data) {
    spec.data_hash = hash_of(read_idx_folder(*selection.data, workload));
    spec.job.data = std::filesystem::absolute(*selection.data);
  }
  for (const std::string& fault : selection.faults) spec.job.faults.push_back(parse_fault(fault));
  if (!selection.faults.empty()) spec.injected = fmt::to_string(fmt::join(selection.faults, " "));
  return spec;
}

void add_once(const CaseSpec& spec, const std::string& backend, std::vector<CaseSpec>& specs) {
  const auto twin =
      std::ranges::find_if(specs, [&](const CaseSpec& other) { return other.id(backend) == spec.id(backend); });
  if (twin == specs.end()) {
    specs.push_back(spec);
  } else if (twin->content != spec.content || twin->job.batch != spec.job.batch) {
    throw InputError(fmt::format("{}: name: {} is also named {:?}; give each workload its own name",
                                 spec.job.workload_source, twin->job.workload_source, spec.name));
  }
}

}  // namespace

Workload load_workload(const std::string& name) {
  const auto& built_in = built_in_workloads();
  const auto found = std::ranges::find(built_in, name, &std::pair<std::string, std::string>::first);
  if (found != built_in.end()) return parse_workload(found->second, name);
  if (name.find_first_of("./") == std::string::npos && !std::filesystem::exists(name)) {
    throw InputError(fmt::format("{:?} is not a file, the suite {}, or a workload: {}", name, kQuickSuite,
                                 fmt::join(std::views::keys(built_in), ", ")));
  }
  // A pipe gives its text only once, and there is a selection for each kind of device.
  static std::map<std::string, std::string> texts;
  if (!texts.contains(name)) texts.emplace(name, read_file(name, kLargestWorkloadMebibytes));
  return parse_workload(texts[name], name);
}

std::vector<CaseSpec> select_cases(const Selection& selection, const std::string& backend) {
  std::vector<CaseSpec> specs;
  for (const Group& group : groups_of(selection, backend == "cuda")) {
    for (const std::string& name : group.workloads) {
      CaseSpec spec = common_spec(name, selection, group);
      spec.job.autotune = selection.autotune && backend == "cuda";
      for (const Precision precision : group.precisions) {
        for (const Scenario scenario : group.scenarios) {
          for (const LaunchMode launch : group.launches) {
            spec.job.precision = precision;
            spec.job.scenario = scenario;
            spec.job.replay_graph = launch == LaunchMode::graph;
            const bool is_first_of_its_kind = scenario == group.scenarios.front() && launch == group.launches.front();
            spec.verifies =
                is_first_of_its_kind && (selection.stacks > 1 || (group.is_suite && scenario == Scenario::steady));
            add_once(spec, backend, specs);
          }
        }
      }
    }
  }
  return specs;
}

}  // namespace trainsoak
