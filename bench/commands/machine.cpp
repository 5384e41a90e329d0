// The commands that say what there is.

#include <algorithm>
#include <ranges>
#include <set>

#include "bench/base/interrupt.hpp"
#include "bench/base/units.hpp"
#include "bench/commands/commands.hpp"
#include "bench/probes/host.hpp"
#include "bench/store/files.hpp"
#include "bench/store/stacks/stack.hpp"
#include "bench/store/suites/built_in.hpp"
#include "bench/verdicts/soak_checks.hpp"
#include "kernels/text.hpp"
#include "layers/model.hpp"

namespace trainsoak {
namespace {

std::string versions_of(const Stack& stack) {
  std::string text;
  const auto add = [&](const Platforms& platforms) {
    text += (text.empty() ? "" : ", ") +
            (platforms.libraries.empty() ? "unusable: " + platforms.absence.reason : describe(platforms.libraries));
  };
  for (const BackendKind* backend : backend_kinds() | std::views::reverse) {
    if (!stack.holds(*backend)) continue;
    const bool lacks_cudnn = backend->has_nvml && !stack.files.contains("libcudnn.so.9");
    add(lacks_cudnn ? Platforms{.absence = {.reason = "it has no cuDNN 9"}} : survey_libraries(*backend, stack));
  }
  return text;
}

void tell_details(const Platform& platform, Progress& progress) {
  progress.tell(describe(platform));
  for (const auto& [precision, reason] : platform.lacking) progress.tell("  " + reason);
  progress.tell("  worker: " + platform.launcher.program.filename().string());
  std::set<std::string> folders;
  for (const auto& file : platform.stack.files) folders.insert(file.second.parent_path());
  if (!folders.empty()) progress.tell(std::format("  library path: {}", join(folders, ":")));
  for (const auto& [name, value] : platform.description.math) progress.tell(std::format("  {}: {}", name, value));
}

void examine_with_nvml(const Platform& gpu, const StoreChoice& store, Progress& progress) {
  progress.tell(std::format("  PCI {}{}", gpu.description.bus_id,
                            gpu.description.is_exclusive ? ", in Exclusive_Process mode" : ""));
  const FileDescriptor lock = gpu.description.is_exclusive ? take_device(gpu, progress) : FileDescriptor();
  WorkerProcess worker(gpu.launcher, {});
  worker.ask(gpu.open_request(), 10);
  GpuMonitor monitor(gpu.description);
  const GpuReading reading = monitor.read(worker.id());
  const GpuHealth health = monitor.finish();
  for (const auto& [what, is_there] : {std::pair{"clocks and throttling", reading.throttle_reasons.has_value()},
                                       {"memory of one process", reading.process_bytes.has_value()},
                                       {"ECC counts", health.uncorrected_errors.has_value()},
                                       {"Xid events", health.xids.has_value()}}) {
    progress.tell(std::format("  NVML, {}: {}", what, is_there ? "available" : "unavailable"));
  }
  const Case idle{
      .device = gpu.device, .settings = {.backend = std::string(gpu.backend->name)}, .hardware = gpu.hardware};
  for (const Check& check : judge_health({.measured = idle, .health = health})) {
    if (check.verdict > Verdict::pass) progress.tell("  " + check.summary);
  }
  std::string name = gpu.hardware.model;
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  const std::filesystem::path path = std::filesystem::path(store.folder) / "gpus" / (name + ".json");
  write_atomically(path, worker.ask({Ask::gpu_profile}).text.value() + "\n");
  progress.tell(std::format("  saved its profile for `trainsoak plan --gpu {}`", path.string()));
}

// Gives whether any of its devices can be used.
bool examine(const BackendKind& backend, const Stack& stack, const StoreChoice& store, Progress& progress) {
  const Platforms platforms =
      find_platforms(backend, stack, {.take = [&](const Platform& gpu) { return take_device(gpu, progress); }});
  if (platforms.found.empty()) {
    const char* const verdict =
        backend.is_host() ? "cannot be used" : (backend.has_nvml ? "no GPU can be used" : "no device can be used");
    progress.tell(std::format("{}: {}: {}", backend.name, verdict, platforms.absence.reason));
    if (backend.has_nvml && !platforms.libraries.empty())
      progress.tell(std::format("  `trainsoak plan` works without one, with {}", describe(platforms.libraries)));
  }
  for (const std::string& reason : std::array{platforms.broken, platforms.unfit} | std::views::join) {
    if (!platforms.found.empty() || !platforms.absence.reason.contains(reason)) progress.tell(reason);
  }
  for (const Platform& platform : platforms.found) {
    tell_details(platform, progress);
    if (backend.has_nvml) examine_with_nvml(platform, store, progress);
  }
  return !platforms.found.empty();
}

}  // namespace

Listing list_built_ins() {
  std::vector<Texts> rows{{"workload", "batch", "input", "layers", "parameters", "GFLOP/step"}};
  BuiltIns workloads = built_in_workloads;
  workloads.append_range(large_workloads);
  for (const auto& [name, text] : workloads) {
    const Workload workload = parse_workload(text, name);
    const Graph graph = build_model(workload, {{workload.batch}}, {}, 0).graph;
    int64_t parameters = 0;
    for (const Tensor& tensor : graph.tensors) parameters += tensor.role == Role::parameter ? tensor.elements() : 0;
    const size_t others = workload.inputs.size() - 1;
    const std::string input =
        join(workload.inputs.front().shape, "×") + (others > 0 ? std::format(" and {} more", others) : "");
    rows.push_back({name, std::to_string(workload.batch), input, std::to_string(workload.layer_count),
                    std::to_string(parameters), format_number(graph.steps.front().flops() / 1e9)});
  }
  Texts suites{""};
  for (const auto& [name, text] : built_in_suites) {
    const CaseLists lists = select_all_cases({{name}});
    Texts counts;
    for (const auto& [backend, specs] : lists) counts.push_back(std::format("{} on {}", specs.size(), backend));
    suites.push_back(std::format("suite {}, in cases for each device: {}", name, join(counts, ", ")));
  }
  return {rows, {1, 2, 3, 4, 5}, suites};
}

Listing list_stacks() {
  catch_interrupts();
  std::vector<Texts> rows{{"name", "libraries", "location"}};
  std::map<std::string, std::string> built_with;
  for (const BackendKind* backend : backend_kinds()) built_with.merge(survey_libraries(*backend, {}).libraries);
  rows.push_back({kDefaultStack, describe(built_with), "what the loader finds"});
  for (const Stack& stack : find_stacks()) rows.push_back({stack.label, versions_of(stack), stack.location});
  return interrupt_signal() == 0 ? Listing{rows} : Listing{.is_of_use = false};
}

Listing add_stack(const Texts& libraries) {
  const Stack stack = install_stack(libraries);
  return {.remarks = {std::format("{}: {}; use it with --stack {}", stack.label, versions_of(stack), stack.label)}};
}

Verdict doctor(const DeviceChoice& devices, const StoreChoice& store, Progress& progress) {
  const Build build = this_build();
  progress.tell(std::format("trainsoak {} ({}, {}) on {}, with {} of memory available", build.version, build.commit,
                            build.compiler, host_name(), format_bytes(static_cast<double>(available_memory()))));
  bool can_run = false;
  for (const Stack& stack : devices.stacks) {
    for (const BackendKind* backend : backend_kinds() | std::views::reverse)
      can_run |= examine(*backend, stack, store, progress);
  }
  progress.tell(
      std::format("store: {}; baselines in it: {}", store.folder, Store(store.folder).baseline_names().size()));
  return can_run ? Verdict::pass : Verdict::inconclusive;
}

}  // namespace trainsoak
