#include "bench/measure/supervise/platform.hpp"

#include <algorithm>
#include <ranges>

#include "bench/base/hash.hpp"
#include "bench/base/spawn.hpp"
#include "bench/probes/gpu_monitor.hpp"
#include "bench/probes/host.hpp"
#include "bench/store/stacks/kept.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

// Loading cuDNN from a cold network disk can take minutes.
constexpr double kLoadingPatience = 10;

fs::path beside_workers(const std::string& file) {
  const char* const chosen = std::getenv("TRAINSOAK_WORKERS");
  return chosen != nullptr ? fs::path(chosen) / file : helper_path(file);
}

fs::path worker_program(const std::string& name) { return beside_workers("trainsoak-worker-" + name); }

// Newest first.
constexpr std::array kCudaMajors{13, 12};

bool has_worker_for(const Stack& stack, int major) {
  return (stack.is_default() || stack.has_cuda(major)) && fs::exists(worker_program(std::format("cuda{}", major)));
}

Platforms none(std::string reason) { return {.absence = {.reason = std::move(reason)}}; }

Platform prepare(const std::string& backend, const std::string& worker, const Stack& stack) {
  Platform platform{.backend = backend, .stack = stack, .launcher = {worker_program(worker)}, .record = {stack.label}};
  if (stack.is_default()) return platform;
  platform.links = std::make_shared<LinkFolder>(stack);
  // Our own path may be how the driver is found.
  platform.launcher.environment["LD_LIBRARY_PATH"] = ahead_of_own(platform.links->path(), "LD_LIBRARY_PATH");
  return platform;
}

Reply ask_once(Platform& platform, const Request& request) {
  if (!fs::exists(platform.launcher.program)) {
    throw WorkerFailure(Status::skipped,
                        std::format("this build has no {}", platform.launcher.program.filename().string()));
  }
  Reply reply = WorkerProcess(platform.launcher, {}, WorkerProcess::Output::captured).ask(request, kLoadingPatience);
  note_files(reply, platform.stack, platform.record);
  for (const LoadedFile& file : reply.files.value_or({})) platform.folders.insert(fs::path(file.path).parent_path());
  return reply;
}

Platform opened(Platform platform, const std::string& device, int ordinal) {
  platform.device = device;
  platform.ordinal = ordinal;
  const Reply reply = ask_once(platform, platform.open_request());
  platform.description = reply.device.value();
  platform.lacking = reply.lacking;
  const DeviceDescription& description = platform.description;
  platform.record.libraries = description.libraries;
  platform.hardware = {description.model, description.memory_bytes};
  platform.hardware.mig_profile = description.mig_profile();
  if (description.bus_id.empty()) return platform;
  if (is_gpu_simulated()) platform.hardware.simulated = true;
  GpuMonitor monitor(description);
  platform.hardware.power_limit_watts = monitor.power_limit_watts();
  platform.record.driver = monitor.driver();
  platform.description.monitor_errors.assign_range(monitor.finish().monitor_errors);
  return platform;
}

using UseWorker = std::function<void(Platform, const Survey&, Platforms&)>;

void note_broken(const std::string& reason, Platforms& result) {
  result.absence = {AbsenceKind::broken, reason};
  if (!std::ranges::contains(result.broken, reason)) result.broken.push_back(reason);
}

void try_cuda_worker(int major, const Stack& stack, const std::string& label, const UseWorker& use, Platforms& result) {
  try {
    Platform platform = prepare("cuda", std::format("cuda{}", major), stack);
    platform.record.label = label;
    const Survey survey = ask_once(platform, {Ask::survey}).survey.value();
    if (result.libraries.empty() || !survey.devices.empty()) {
      result.libraries = survey.libraries;
      result.absence = survey.absence.value_or({});
    }
    if (survey.absence && survey.absence->kind == AbsenceKind::broken)
      note_broken("the NVIDIA driver is not working: " + survey.absence->reason, result);
    use(std::move(platform), survey, result);
  } catch (const WorkerFailure& failure) {
    if (failure.status != Status::skipped && dynamic_cast<const MissingLibrary*>(&failure) == nullptr) {
      note_broken(std::format("the CUDA {} worker failed: {}", major, failure.what()), result);
    } else if (result.absence.reason.empty()) {
      result.absence.reason = failure.what();
    }
  }
}

// Tries each CUDA worker that could fit the stack, until `use` finds a device with one or no library could help.
Platforms try_cuda_workers(const Stack& asked, const UseWorker& use) {
  if (!asked.is_default() && !asked.has_cuda()) return none("it holds no CUDA libraries");
  Platforms result;
  const auto may_go_on = [&] { return result.found.empty() && result.absence.kind == AbsenceKind::unfit_libraries; };
  const auto attempt = [&](const Stack& stack) {
    for (const int major : kCudaMajors) {
      if (has_worker_for(stack, major) && may_go_on()) try_cuda_worker(major, stack, asked.label, use, result);
    }
  };
  // Installed by pip, it goes first by the NVIDIA wheels beside it.
  if (const Stack beside = asked.is_default() ? scan_stack(helper_path("../..")) : Stack();
      beside.files.contains("libcudnn.so.9"))
    attempt(beside);
  attempt(asked);
  if (result.found.empty() && result.absence.reason.empty())
    return none(asked.is_default() ? "this build has no CUDA worker" : "this build has no worker for its CUDA");
  if (asked.is_default() && may_go_on()) std::ranges::for_each(find_stacks(), attempt);
  return result;
}

}  // namespace

ForeignLibrary::ForeignLibrary(const Stack& stack, const std::string& path)
    : WorkerFailure(
          Status::skipped,
          stack.is_default()
              ? std::format("{:?} is from another installation than the rest of cuDNN; choose one with --stack", path)
              : std::format("{:?} was loaded from outside the stack {}; add the folder that has the right one, as "
                            "in --stack FOLDER:FOLDER",
                            path, stack.label)) {}

void provide_cuda_worker(const Stack& stack) {
  const fs::path builder = beside_workers("build-worker");
  const auto has_worker = [&](int major) { return has_worker_for(stack, major); };
  if (!stack.has_cuda() || std::ranges::any_of(kCudaMajors, has_worker) || !fs::exists(builder)) return;
  run_to_end({.command = {builder, stack.has_cuda(13) ? "13" : "12"}, .out = STDERR_FILENO});
}

void note_files(const Reply& reply, const Stack& stack, StackRecord& record) {
  if (!reply.files) return;
  if (const auto path = foreign_library(stack, *reply.files)) throw ForeignLibrary(stack, *path);
  for (const LoadedFile& file : *reply.files) record.files[fs::path(file.path).filename()] = file.build_id;
}

Platforms find_cpu(const Stack& stack, std::optional<int> threads) {
  if (!stack.is_default() && !stack.has_onednn()) return none("it holds no oneDNN");
  Platform platform = prepare("cpu", "cpu", stack);
  auto& environment = platform.launcher.environment;
  if (threads || std::getenv("OMP_NUM_THREADS") == nullptr)
    environment["OMP_NUM_THREADS"] = std::to_string(threads.value_or(default_threads()));
  // Unbound, two spinning threads now and then share a core, and each call then takes a whole time slice.
  if (std::getenv("OMP_PROC_BIND") == nullptr && std::getenv("OMP_PLACES") == nullptr) {
    environment.insert({{"OMP_PROC_BIND", "close"}, {"OMP_PLACES", "cores"}});
  }
  try {
    platform = opened(std::move(platform), "cpu", 0);
  } catch (const WorkerFailure& failure) {
    return none(failure.what());
  }
  return {.found = {platform}, .libraries = platform.description.libraries};
}

Platforms find_gpus(const Stack& stack, std::optional<int> ordinal, const TakeDevice& take) {
  return try_cuda_workers(stack, [&](Platform platform, const Survey& survey, Platforms& result) {
    if (!survey.devices.empty() && ordinal >= std::ssize(survey.devices))
      result.absence.reason = std::format("there is no such GPU; CUDA sees {}", survey.devices.size());
    for (const auto& [index, gpu] : std::views::enumerate(survey.devices)) {
      if (ordinal.value_or(index) != index) continue;
      platform.device = std::format("cuda:{}", index);
      platform.description = gpu;
      const FileDescriptor lock = gpu.is_exclusive && take ? take(platform) : FileDescriptor();
      try {
        result.found.push_back(opened(platform, platform.device, static_cast<int>(index)));
      } catch (const WorkerFailure& failure) {
        note_broken(std::format("{} at PCI {} cannot be opened: {}", platform.device, gpu.bus_id, failure.what()),
                    result);
      }
    }
  });
}

std::optional<Platform> with_kept_software(const Platform& present, const StackRecord& record) {
  const std::optional<KeptSoftware> kept = find_kept(record);
  if (!kept) return std::nullopt;
  Platform platform = prepare(present.backend, "", kept->stack);
  platform.launcher.program = kept->worker;
  // A worker from the archive looks for its runtimes beside itself.
  platform.launcher.environment["LD_LIBRARY_PATH"] += ":" + helper_path("../../lib/trainsoak").string();
  platform.launcher.environment.insert_range(present.launcher.environment);
  try {
    platform = opened(std::move(platform), present.device, present.ordinal);
  } catch (const WorkerFailure&) {
    return std::nullopt;
  }
  return std::ranges::includes(software_of(record), software_of(platform.record)) ? std::optional(platform)
                                                                                  : std::nullopt;
}

Platforms survey_cuda(const Stack& stack) {
  return try_cuda_workers(stack, [](Platform platform, const Survey& /*survey*/, Platforms& result) {
    result.found.push_back(std::move(platform));
  });
}

Platforms find_described_gpu(const Stack& stack, const std::string& name, const std::string& profile) {
  return try_cuda_workers(stack, [&](Platform platform, const Survey& /*survey*/, Platforms& result) {
    result.absence = {};
    platform.profile = profile;
    result.found.push_back(opened(std::move(platform), name, 0));
    result.found.back().hardware = {std::format("described GPU {}", profile == name ? name : hash_text(profile))};
  });
}

}  // namespace trainsoak
