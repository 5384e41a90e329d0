#include "bench/records/result.hpp"

#include <algorithm>
#include <chrono>

#include "kernels/text.hpp"

namespace trainsoak {

std::string utc_now() {
  return std::format("{:%FT%TZ}", std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()));
}

Result start_result(const std::string& command) {
  return {.command = command, .started = utc_now(), .build = this_build()};
}

void settle(Case& judged) {
  switch (judged.status) {
    case Status::ok:
    case Status::skipped: judged.verdict = Verdict::skipped; break;
    case Status::interrupted: judged.verdict = Verdict::inconclusive; break;
    default: judged.verdict = Verdict::fail;
  }
  for (const Check& check : judged.checks) judged.verdict = std::max(judged.verdict, check.verdict);
}

void settle(Result& result) {
  result.verdict = Verdict::skipped;
  for (Case& judged : result.cases) {
    settle(judged);
    result.verdict = std::max(result.verdict, judged.verdict);
  }
  // Having judged nothing, or not everything, is no pass.
  if (result.verdict == Verdict::skipped || !result.complete)
    result.verdict = std::max(result.verdict, Verdict::inconclusive);
  for (const Note& note : result.notes) result.verdict = std::max(result.verdict, note.verdict);
}

bool is_comparison(const std::string& check_name) {
  return std::ranges::contains(std::array{kSpeed, kThroughput, kPeakMemory, kStartup, kNumerics, kSupport}, check_name);
}

bool is_foreign(const Case& judged) {
  return std::ranges::contains(std::array{kWatched, kLogged, kCalled}, judged.settings.scenario);
}

const BackendKind& backend_of(const Case& judged) { return backend_named(judged.settings.backend); }

bool ran_on_cores(const Case& judged) { return backend_of(judged).is_host() || judged.settings.threads; }

bool is_numbered_gpu(const Case& judged) {
  return !ran_on_cores(judged) && judged.device.starts_with(judged.settings.backend + ":");
}

std::string device_title(const Case& of) { return of.device + (of.bus_id ? " at PCI " + *of.bus_id : ""); }

std::string hardware_title(const Hardware& hardware) {
  return hardware.model + (hardware.host_processor ? " launched from " + *hardware.host_processor : "");
}

std::optional<int64_t> peak_bytes(const Case& measured) {
  const MemoryRecord& memory = measured.memory;
  for (const std::optional<int64_t>& bytes : {memory.peak_device_bytes, memory.peak_rss_bytes, memory.planned_bytes}) {
    if (bytes) return bytes;
  }
  return memory.peak_heap_bytes;
}

std::optional<double> library_share(const Case& measured) {
  double all = 0;
  double inside = 0;
  for (const LayerRecord& layer : measured.layers) {
    all += layer.ms.value_or(0);
    inside += layer.library_ms.value_or(0);
  }
  return all > 0 ? std::optional(inside / all) : std::nullopt;
}

void put_check(Case& judged, const Finding& check) {
  const auto old = std::ranges::find(judged.checks, check.name, &Check::name);
  (old == judged.checks.end() ? judged.checks.emplace_back() : *old) = check;
}

void put_checks(Case& judged, const std::vector<Finding>& checks) {
  for (const Finding& check : checks) put_check(judged, check);
}

const Check* find_check(const Case& judged, const std::string& name) {
  const auto found = std::ranges::find(judged.checks, name, &Check::name);
  return found == judged.checks.end() ? nullptr : &*found;
}

}  // namespace trainsoak
