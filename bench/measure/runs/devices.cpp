#include "bench/measure/runs/devices.hpp"

#include <algorithm>

#include "bench/base/units.hpp"
#include "bench/probes/nvml.hpp"
#include "bench/store/stacks/stack.hpp"
#include "kernels/cpu/kind.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

// Under another stack's drivers, a device may have another number and name.
bool is_same_device(const Platform& a, const Platform& b) {
  if (a.stack.environment == b.stack.environment) return a.device == b.device;
  if (!a.is_gpu() || !b.is_gpu()) return a.is_gpu() == b.is_gpu();
  return a.description.uuid == b.description.uuid ||
         (!a.description.bus_id.empty() && a.description.bus_id == b.description.bus_id && !a.hardware.mig_profile);
}

class Finder {
 public:
  Finder(const DeviceChoice& choice, Result& result, Progress& progress)
      : choice_(choice), result_(result), progress_(progress) {}

  void add(const DeviceName& device, bool was_asked_for) {
    const BackendKind& backend = *device.backend;
    const bool takes_the_rest = !was_asked_for && backend.place == BackendKind::Place::other_gpu;
    const bool wants_all = !backend.is_host() && !device.ordinal;
    if (wants_all) devices_.all_gpus.try_emplace(&backend);
    std::vector<StackSet> stack_sets;
    for (const Stack& stack : choice_.stacks) {
      const Platforms platforms = find_under(stack, device, takes_the_rest);
      const bool is_base = &stack == &choice_.stacks.front();
      if (platforms.found.empty()) {
        if (!takes_the_rest || !is_base || platforms.absence.kind == AbsenceKind::broken)
          report_absence(device, stack, platforms, was_asked_for || !is_base);
        if (is_base) return;
        continue;
      }
      for (const std::string& reason : platforms.broken) result_.notes.push_back({Verdict::inconclusive, reason});
      if (is_base) {
        for (const Platform& platform : platforms.found) stack_sets.push_back({platform});
        continue;
      }
      for (StackSet& stack_set : stack_sets) add_counterpart(stack_set, stack, platforms.found);
    }
    for (StackSet& stack_set : stack_sets) keep(std::move(stack_set), wants_all);
  }

  Devices finish() {
    const auto is_gpu = [](const StackSet& each) { return each.front().is_gpu(); };
    if (no_gpu_ && std::ranges::none_of(devices_.stack_sets, is_gpu))
      progress_.say(std::format("No GPU can be used ({}); running on the CPU.", *no_gpu_));
    return std::move(devices_);
  }

 private:
  void keep(StackSet stack_set, bool is_one_of_all) {
    const Platform& base = stack_set.front();
    if (is_one_of_all) devices_.all_gpus[base.backend].push_back({base.device, base.hardware, base.description.bus_id});
    const auto is_same = [&](const StackSet& other) { return other.front().device == base.device; };
    if (std::ranges::none_of(devices_.stack_sets, is_same)) devices_.stack_sets.push_back(std::move(stack_set));
  }

  void add_counterpart(StackSet& stack_set, const Stack& stack, const std::vector<Platform>& found) {
    const std::string device = stack_set.front().device;
    const auto same =
        std::ranges::find_if(found, [&](const Platform& each) { return is_same_device(each, stack_set.front()); });
    if (same != found.end()) {
      stack_set.emplace_back(*same).device = device;
    } else {
      result_.notes.push_back(
          {Verdict::inconclusive, std::format("The stack {} cannot run on {} ({}), which its driver does not offer",
                                              stack.label, device, stack_set.front().hardware.model)});
    }
  }

  Platforms find_under(const Stack& stack, const DeviceName& device, bool takes_the_rest) {
    const BackendKind& backend = *device.backend;
    // tools/run has built for the GPUs of this host, but not for other stacks, nor for what is only asked for.
    if (backend.has_nvml ? stack.holds(backend) && host_has_gpu() : !takes_the_rest) provide_worker(backend, stack);
    Search search{device.ordinal, choice_.threads, [&](const Platform& gpu) { return take_device(gpu, progress_); }};
    std::set<std::string> taken;
    for (const StackSet& each : devices_.stack_sets) taken.insert(each.front().description.bus_id);
    // Two drivers may offer one GPU.
    if (takes_the_rest) {
      search.is_wanted = [&](const DeviceDescription& each) {
        return !each.threads &&
               (each.bus_id.empty() || (each.unfit ? !taken.contains(each.bus_id) : taken.insert(each.bus_id).second));
      };
      search.tries_listed_stacks = false;
    }
    Platforms platforms = find_platforms(backend, stack, search);
    if (!takes_the_rest && platforms.found.empty()) return platforms;
    for (const std::string& reason : platforms.unfit) progress_.say(reason + ", and is passed over.");
    return platforms;
  }

  void report_absence(const DeviceName& named, const Stack& stack, const Platforms& platforms, bool matters) {
    const std::string device = named.text();
    // Only where there is no GPU is a run on the CPU alone the whole answer.
    const bool has_gpu = platforms.absence.kind == AbsenceKind::broken || (named.backend->has_nvml && host_has_gpu());
    const std::string why =
        platforms.absence.reason + (has_gpu && !matters ? "; to judge the CPU alone, use --device cpu" : "");
    // A stack that holds both kinds of library may well be meant for the CPU, on a machine with no GPU.
    const bool stack_is_unusable = !stack.is_default() && !stack.holds(cpu::kKind);
    if (matters || stack_is_unusable || named.backend->is_host() || has_gpu) {
      const std::string subject = stack.is_default()
                                      ? device + " cannot be used"
                                      : std::format("The stack {} cannot run on {}", stack.label, device);
      result_.notes.push_back({Verdict::inconclusive, subject + ": " + why});
    } else {
      no_gpu_ = why;
    }
  }

  const DeviceChoice& choice_;
  Result& result_;
  Progress& progress_;
  Devices devices_;
  std::optional<std::string> no_gpu_;  // why
};

}  // namespace

void DeviceChoice::add_stack(const std::string& argument) {
  if (!std::exchange(names_stacks, true)) stacks.clear();
  add_with_own_label(resolve_stack(argument), stacks);
}

Devices find_devices(const DeviceChoice& choice, Result& result, Progress& progress) {
  Finder finder(choice, result, progress);
  for (const DeviceName& device : choice.devices) finder.add(device, true);
  if (!choice.devices.empty()) return finder.finish();

  std::vector<const BackendKind*> offered(std::from_range, backend_kinds());
  std::erase_if(offered, [&](const BackendKind* backend) {
    return std::ranges::any_of(choice.stacks,
                               [&](const Stack& stack) { return !stack.is_default() && !stack.holds(*backend); });
  });
  // Stacks that are good for nothing else ask for such a back end.
  for (const BackendKind* backend : offered)
    finder.add({backend}, offered.size() == 1 && backend->place == BackendKind::Place::other_gpu);
  if (offered.empty())
    result.notes.push_back(
        {Verdict::inconclusive,
         "The stacks have no kind of library in common: all must hold oneDNN, or all CUDA, or all OpenCL"});
  return finder.finish();
}

std::string describe(const Platform& platform) {
  std::string text = std::format("{}: {}", platform.device, platform.hardware.model);
  if (platform.description.threads) text += std::format(", {} threads", *platform.description.threads);
  if (platform.record.driver) text += ", driver " + *platform.record.driver;
  if (!platform.stack.is_default()) text += "; stack " + platform.stack.label;
  return text + "; " + describe(platform.record.libraries);
}

}  // namespace trainsoak
