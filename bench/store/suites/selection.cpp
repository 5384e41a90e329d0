#include "bench/store/suites/selection.hpp"

#include <algorithm>

#include "bench/base/hash.hpp"
#include "bench/store/suites/suite.hpp"
#include "kernels/text.hpp"
#include "layers/idx.hpp"
#include "layers/input.hpp"

namespace trainsoak {
namespace {

constexpr double kNamedSeconds = 5;

std::vector<Group> groups_of(const Selection& selection, const BackendKind& backend) {
  std::vector<Group> groups;
  for (const std::string& name : selection.names) {
    const Group named{.workloads = {name}};
    groups.append_range(load_suite(name).value_or(Suite{.groups = {named}}).groups);
  }
  std::erase_if(groups, [&](const Group& group) { return group.backend != nullptr && group.backend != &backend; });
  for (Group& group : groups) {
    if (selection.steps || selection.seconds)
      std::tie(group.steps, group.seconds) = std::pair(selection.steps, selection.seconds);
    // A suite's time-out is for its own length.
    if (selection.steps || selection.seconds) group.timeout_seconds.reset();
    if (selection.batch) group.batch = selection.batch;
    if (!selection.precisions.empty()) group.precisions = selection.precisions;
    if (!selection.scenarios.empty()) group.scenarios = selection.scenarios;
    if (!selection.launches.empty()) group.launches = selection.launches;
    if (!backend.replays_graphs) group.launches = {LaunchMode::direct};
  }
  return groups;
}

std::string hash_of(const Dataset& dataset) {
  uint64_t hash = 0;
  for (const auto* part : {&dataset.train.pixels, &dataset.train.labels, &dataset.test.pixels, &dataset.test.labels}) {
    hash = hash_bytes(std::as_bytes(std::span(*part)), hash);
  }
  return std::format("{:016x}", hash);
}

// All that the cases of one workload have in common.
CaseSpec common_spec(const std::string& name, const Selection& selection, const Group& group) {
  Workload workload = load_workload(name, selection.import);
  workload.batch = group.batch.value_or(workload.batch);
  const bool trains =
      std::ranges::any_of(group.scenarios, [](Scenario scenario) { return scenario != Scenario::infer; });
  build_model(workload, {{workload.batch, trains ? StepKind::train : StepKind::infer}}, {}, 0);
  CaseSpec spec{.name = workload.name,
                .content = hash_text(canonical_form(workload)),
                .job = selection.job,
                .steps = group.steps,
                // With several stacks, the time goes to taking turns.
                .seconds = group.seconds.value_or(selection.stacks > 1 ? 1.5 : kNamedSeconds),
                .may_run_on = !selection.seconds,
                .was_named = !group.is_in_suite,
                .timeout_seconds = group.timeout_seconds,
                .memory_bytes = group.memory_bytes,
                .tolerances = group.tolerances};
  spec.job.workload_text = workload.text;
  spec.job.workload_source = workload.source;
  spec.job.batch = workload.batch;
  if (selection.job.data) {
    spec.data_hash = hash_of(read_idx_folder(*selection.job.data, workload));
    spec.job.data = std::filesystem::absolute(*selection.job.data);
  }
  for (const std::string& fault : selection.faults) spec.job.faults.push_back(parse_fault(fault));
  if (!selection.faults.empty()) spec.injected = join(selection.faults, " ");
  return spec;
}

// `places` says where each id lies among the specs.
void add_once(const CaseSpec& spec, const BackendKind& backend, std::vector<CaseSpec>& specs,
              std::map<std::string, size_t>& places) {
  const auto [place, is_new] = places.try_emplace(spec.id(backend), specs.size());
  if (is_new) return specs.push_back(spec);
  const CaseSpec& twin = specs[place->second];
  if (twin.content == spec.content && twin.job.batch == spec.job.batch) return;
  throw InputError("{}: name: {} is also named {:?}, with another model or batch; give each workload its own name",
                   spec.job.workload_source, twin.job.workload_source, spec.name);
}

}  // namespace

Workload load_workload(const std::string& name, const ImportOptions& options) {
  if (options.loss && !is_onnx(name)) throw InputError("--loss is for ONNX models; {} has its own", name);
  return parse_workload(text_named(name, options), name);
}

const std::string& imported_text(const std::string& name, const ImportOptions& options) {
  if (!is_onnx(name)) throw InputError("{}: import takes a file whose name ends in .onnx", name);
  const Workload workload = load_workload(name, options);
  build_model(workload, {{workload.batch, StepKind::infer}}, {}, 0);
  return text_named(name, options);
}

std::optional<std::string> whole_suite(const Selection& selection) {
  const bool is_narrowed = !selection.precisions.empty() || !selection.scenarios.empty() ||
                           !selection.launches.empty() || selection.job.autotune;
  const std::optional<Suite> suite =
      selection.names.size() == 1 && !is_narrowed ? load_suite(selection.names.front()) : std::nullopt;
  return suite ? std::optional(suite->name) : std::nullopt;
}

std::vector<std::string> suite_stacks(const Selection& selection) {
  std::vector<std::string> stacks;
  for (const std::string& name : selection.names) {
    const std::vector<std::string> own = load_suite(name).value_or(Suite()).stacks;
    if (!stacks.empty() && !own.empty() && own != stacks)
      throw InputError(name + ": names other stacks than the suite before it; run them one at a time, or give --stack");
    if (!own.empty()) stacks = own;
  }
  return stacks;
}

std::vector<CaseSpec> select_cases(const Selection& selection, const BackendKind& backend) {
  std::vector<CaseSpec> specs;
  std::map<std::string, size_t> places;
  for (const Group& group : groups_of(selection, backend)) {
    for (const std::string& name : group.workloads) {
      CaseSpec spec = common_spec(name, selection, group);
      spec.job.autotune &= backend.autotunes;
      for (const Precision precision : group.precisions) {
        for (const Scenario scenario : group.scenarios) {
          for (const LaunchMode launch : group.launches) {
            spec.job.precision = precision;
            spec.job.scenario = scenario;
            spec.job.replay_graph = launch == LaunchMode::graph;
            add_once(spec, backend, specs, places);
          }
        }
      }
    }
  }
  return specs;
}

}  // namespace trainsoak
