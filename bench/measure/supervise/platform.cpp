#include "bench/measure/supervise/platform.hpp"

#include <algorithm>
#include <ranges>

#include "bench/base/hash.hpp"
#include "bench/base/spawn.hpp"
#include "bench/probes/gpu_monitor.hpp"
#include "bench/probes/host.hpp"
#include "bench/store/stacks/kept.hpp"
#include "kernels/cuda/kind.hpp"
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

fs::path worker_program(const WorkerKind& worker) {
  return beside_workers(std::format("trainsoak-worker-{}", worker.name));
}

bool can_run(const WorkerKind& worker, const Stack& stack) {
  return stack.suits(worker) && fs::exists(worker_program(worker));
}

Platforms none(std::string reason) { return {.absence = {.reason = std::move(reason)}}; }

Platforms holds_none(const BackendKind& backend) {
  return none(std::format("it holds no {}", backend.libraries_title));
}

Platform prepare(const BackendKind& backend, const fs::path& worker, const Stack& stack) {
  Platform platform{.backend = &backend,
                    .stack = stack,
                    .launcher = {worker, stack.environment, backend.compiling_seconds},
                    .record = {stack.label}};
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
  platform.record.driver = description.driver;
  if (!platform.backend->has_nvml || description.bus_id.empty()) return platform;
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

void try_worker(const BackendKind& backend, const WorkerKind& worker, const Stack& stack, const std::string& label,
                const UseWorker& use, Platforms& result) {
  try {
    Platform platform = prepare(backend, worker_program(worker), stack);
    platform.record.label = label;
    const Survey survey = ask_once(platform, {Ask::survey}).survey.value();
    if (result.libraries.empty() || !survey.devices.empty()) {
      result.libraries = survey.libraries;
      result.absence = survey.absence.value_or({});
    }
    if (survey.absence && survey.absence->kind == AbsenceKind::broken)
      note_broken(std::format("the {} driver is not working: {}", backend.has_nvml ? "NVIDIA" : backend.title,
                              survey.absence->reason),
                  result);
    use(std::move(platform), survey, result);
  } catch (const WorkerFailure& failure) {
    if (failure.status != Status::skipped && dynamic_cast<const MissingLibrary*>(&failure) == nullptr) {
      note_broken(std::format("the {} worker failed: {}", worker.title, failure.what()), result);
    } else if (result.absence.reason.empty()) {
      result.absence.reason = failure.what();
    }
  }
}

// Tries each worker that could fit the stack, until `use` finds a device with one or no library could help.
Platforms try_workers(const BackendKind& backend, const Stack& asked, const UseWorker& use,
                      bool tries_listed_stacks = true) {
  Platforms result;
  const auto may_go_on = [&] { return result.found.empty() && result.absence.kind == AbsenceKind::unfit_libraries; };
  const auto attempt = [&](const Stack& stack) {
    if (!stack.is_default() && !stack.holds(backend)) return;
    for (const WorkerKind& worker : backend.workers) {
      if (can_run(worker, stack) && may_go_on()) try_worker(backend, worker, stack, asked.label, use, result);
    }
  };
  // Installed by pip, it goes first by the NVIDIA wheels beside it.
  if (const Stack beside = asked.is_default() ? scan_stack(helper_path("../..")) : Stack();
      beside.files.contains("libcudnn.so.9"))
    attempt(beside);
  attempt(asked);
  if (result.found.empty() && result.absence.reason.empty())
    return none(std::format("this build has no {} worker{}", backend.title, asked.is_default() ? "" : " for it"));
  const bool borrows_driver = backend.drivers && asked.environment.empty();
  if (!tries_listed_stacks || !may_go_on() || (!asked.is_default() && !borrows_driver)) return result;
  for (const Stack& listed : find_stacks()) {
    Stack with_driver = asked;
    with_driver.environment = listed.environment;
    if (!borrows_driver || !listed.environment.empty()) attempt(borrows_driver ? with_driver : listed);
  }
  return result;
}

Platforms find_host(const BackendKind& backend, const Stack& stack, std::optional<int> threads) {
  Platform platform = prepare(backend, worker_program(*backend.workers.begin()), stack);
  auto& environment = platform.launcher.environment;
  if (threads || std::getenv("OMP_NUM_THREADS") == nullptr)
    environment["OMP_NUM_THREADS"] = std::to_string(threads.value_or(default_threads()));
  // Unbound, two spinning threads now and then share a core, and each call then takes a whole time slice.
  if (std::getenv("OMP_PROC_BIND") == nullptr && std::getenv("OMP_PLACES") == nullptr) {
    environment.insert({{"OMP_PROC_BIND", "close"}, {"OMP_PLACES", "cores"}});
  }
  try {
    platform = opened(std::move(platform), std::string(backend.name), 0);
  } catch (const WorkerFailure& failure) {
    return none(failure.what());
  }
  return {.found = {platform}, .libraries = platform.description.libraries};
}

void open_devices(Platform platform, const Survey& survey, const Search& search, Platforms& result) {
  const BackendKind& backend = *platform.backend;
  if (!survey.devices.empty() && search.ordinal >= std::ssize(survey.devices))
    result.absence = {AbsenceKind::no_gpu,
                      std::format("there is no such device; {} sees {}", backend.title, survey.devices.size())};
  for (int ordinal = 0; ordinal < std::ssize(survey.devices); ++ordinal) {
    const DeviceDescription& device = survey.devices[ordinal];
    if (search.ordinal.value_or(ordinal) != ordinal) continue;
    platform.device = DeviceName{&backend, ordinal}.text();
    platform.description = device;
    if (search.is_wanted && !search.is_wanted(device)) {
      result.absence = {AbsenceKind::no_gpu, std::format("{} has no other GPU", backend.title)};
      continue;
    }
    if (device.unfit) {
      const std::string reason = std::format("{} ({}) {}", platform.device, device.model, *device.unfit);
      if (!std::ranges::contains(result.unfit, reason)) result.unfit.push_back(reason);
      result.absence.reason = join(result.unfit, "; ");
      // Or some other stack's driver for the CPU would stand in for the GPU.
      if (!device.threads) result.absence.kind = AbsenceKind::no_gpu;
      continue;
    }
    const FileDescriptor lock = device.is_exclusive && search.take ? search.take(platform) : FileDescriptor();
    try {
      result.found.push_back(opened(platform, platform.device, ordinal));
    } catch (const WorkerFailure& failure) {
      const std::string place = device.bus_id.empty() ? "" : " at PCI " + device.bus_id;
      note_broken(std::format("{}{} cannot be opened: {}", platform.device, place, failure.what()), result);
    }
  }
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

void provide_worker(const BackendKind& backend, const Stack& stack) {
  const fs::path builder = beside_workers("build-worker");
  const auto worker = std::ranges::find_if(backend.workers, [&](const WorkerKind& each) { return stack.suits(each); });
  const auto is_there = [&](const WorkerKind& each) { return can_run(each, stack); };
  if (worker == backend.workers.end() || std::ranges::any_of(backend.workers, is_there) || !fs::exists(builder)) return;
  run_to_end({.command = {builder, std::string(worker->name)}, .out = STDERR_FILENO});
}

void note_files(const Reply& reply, const Stack& stack, StackRecord& record) {
  if (!reply.files) return;
  if (const auto path = foreign_library(stack, *reply.files)) throw ForeignLibrary(stack, *path);
  for (const LoadedFile& file : *reply.files) record.files[fs::path(file.path).filename()] = file.build_id;
}

Platforms find_platforms(const BackendKind& backend, const Stack& stack, const Search& search) {
  if (!stack.is_default() && !stack.holds(backend)) return holds_none(backend);
  if (backend.is_host()) return find_host(backend, stack, search.threads);
  return try_workers(
      backend, stack,
      [&](Platform platform, const Survey& survey, Platforms& result) {
        open_devices(std::move(platform), survey, search, result);
      },
      search.tries_listed_stacks);
}

std::optional<Platform> with_kept_software(const Platform& present, const StackRecord& record) {
  const std::optional<KeptSoftware> kept = find_kept(record);
  if (!kept) return std::nullopt;
  Platform platform = prepare(*present.backend, kept->worker, kept->stack);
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

Platforms survey_libraries(const BackendKind& backend, const Stack& stack) {
  if (backend.is_host() || (!stack.is_default() && !stack.holds(backend)))
    return find_platforms(backend, stack, {.threads = 1});
  return try_workers(backend, stack, [](Platform platform, const Survey& /*survey*/, Platforms& result) {
    result.found.push_back(std::move(platform));
  });
}

Platforms find_described_gpu(const Stack& stack, const std::string& name, const std::string& profile) {
  if (!stack.is_default() && !stack.holds(cuda::kKind)) return holds_none(cuda::kKind);
  return try_workers(cuda::kKind, stack, [&](Platform platform, const Survey& /*survey*/, Platforms& result) {
    result.absence = {};
    platform.profile = profile;
    result.found.push_back(opened(std::move(platform), name, 0));
    result.found.back().hardware = {std::format("described GPU {}", profile == name ? name : hash_text(profile))};
  });
}

}  // namespace trainsoak
