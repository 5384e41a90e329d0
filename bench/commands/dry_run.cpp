#include <algorithm>

#include "bench/base/units.hpp"
#include "bench/commands/common.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

Listing dry_run(RunRequest request, Progress& progress) {
  const CaseLists lists = complete(request);
  // A device that was asked for is listed even where it is absent, as on a cluster's login node.
  std::map<std::string_view, std::map<std::string, std::string>> backends;  // with the precisions that they lack
  for (const DeviceName& device : request.devices.devices) backends.try_emplace(device.backend->name);
  if (backends.empty()) {
    Result unused;
    for (const StackSet& stack_set : find_devices(request.devices, unused, progress).stack_sets)
      backends.try_emplace(stack_set.front().backend->name, stack_set.front().lacking);
  }
  const size_t stacks = request.devices.stacks.size();
  std::vector<Texts> rows{{"case", "batch", "soak", "timeout", "memory limit"}};
  double seconds = 0;
  size_t untimed = 0;
  size_t skipped = 0;
  for (const auto& [backend, lacking] : backends) {
    for (const CaseSpec& spec : lists.at(backend)) {
      if (lacking.contains(name_of(spec.job.precision))) {
        ++skipped;
        continue;
      }
      const Limits limits = spec.limits_under(request.limits);
      rows.push_back({spec.id(backend_named(backend)), std::to_string(spec.job.batch),
                      spec.steps ? std::format("{} steps", *spec.steps) : format_seconds(spec.seconds),
                      formatted(limits.timeout_seconds, format_seconds), formatted(limits.memory_bytes, format_bytes)});
      seconds += expected_seconds(spec, stacks).value_or(0);
      untimed += spec.steps ? 1 : 0;
    }
  }
  std::string total = std::format("{} case{}{}", rows.size() - 1, rows.size() == 2 ? "" : "s",
                                  stacks > 1 ? std::format(" on each of {} stacks", stacks) : "");
  const bool has_gpus =
      std::ranges::any_of(backends, [](const auto& each) { return !backend_named(each.first).is_host(); });
  if (seconds > 0)
    total += std::format(": about {}{}", format_seconds(seconds),
                         has_gpus ? " on one host, whose GPUs run at the same time" : "");
  if (untimed > 0) total += std::format("; the time of the {} that count steps is not known", untimed);
  if (skipped > 0) total += std::format("; a device lacks the precision of {} more", skipped);
  return {rows, {1, 2, 3, 4}, {total + "."}, rows.size() > 1};
}

}  // namespace trainsoak
