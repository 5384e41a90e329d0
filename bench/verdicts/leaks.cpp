#include <algorithm>

#include "bench/verdicts/leak.hpp"
#include "bench/verdicts/soak_checks.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

const LeakSource heap{"Heap", kHeapGauge, Resource::heap, kCountedFloor};
const LeakSource resident{"Resident memory", kRssGauge, Resource::mapping, kResidentFloor};
const LeakSource driver{"Device memory (NVML)", kNvmlGauge, Resource::device, kDriverFloor};
const LeakSource whole_device{"Memory of the whole GPU", kWholeDeviceGauge, Resource::device, kDriverFloor};
const LeakSource tensors{"PyTorch's memory for tensors on the GPU", kTensorsGauge, Resource::device, kCountedFloor};
const LeakSource files{"The number of open files", kFilesGauge, Resource::file, kHandleFloor};
const LeakSource threads{"The number of threads", kThreadsGauge, Resource::thread, kHandleFloor};

// As the back end's own counter has it.
const LeakSource& counter_of(const Case& judged) {
  const auto source = [](const BackendKind& backend) {
    return LeakSource{std::format("Device memory ({})", backend.counter_title), kCountedGauge, Resource::device,
                      kCountedFloor};
  };
  static const std::map<std::string_view, LeakSource> sources = [&] {
    std::map<std::string_view, LeakSource> all{{{}, source(backend_named({}))}};
    for (const BackendKind* backend : backend_kinds()) all.emplace(backend->name, source(*backend));
    return all;
  }();
  return sources.at(backend_of(judged).name);
}

// The weightiest of some figures decides, and all are told that agree.
struct Figures {
  const char* name;
  std::vector<Leak> leaks;

  [[nodiscard]] const Leak& weightiest() const { return *std::ranges::max_element(leaks, {}, &Leak::verdict); }
  [[nodiscard]] Outcome outcome() const { return weightiest().outcome(); }

  void describe(Check& check) const {
    check.name = name;
    weightiest().describe(check);
    for (const Leak& other : leaks) {
      const bool says_the_same = other.outcome().cause() == Cause::too_short && outcome().cause() == Cause::too_short;
      if (&other != &weightiest() && other.verdict() == outcome().verdict() && !says_the_same)
        check.summary += ". " + Finding(other).summary;
    }
  }
};

struct HeapLeak {
  Figures figures;
  const Coverage& coverage;

  [[nodiscard]] Outcome outcome() const { return figures.outcome(); }

  void describe(Check& check) const {
    using enum Coverage::Heap;
    figures.describe(check);
    if (coverage.heap == other_allocator) {
      check.summary = "The heap is not counted: the program uses another allocator";
    } else if (coverage.heap != counted) {
      check.summary =
          std::format("The heap is not counted {}; resident memory holds it",
                      coverage.heap == declined ? "with --no-probe" : "in a program that is already running");
    } else if (!coverage.unprobed.empty()) {
      check.summary += std::format(
          ". The probe saw no malloc in {}, as in a static or set-uid program, or one with its own "
          "allocator; resident memory holds that heap",
          join(coverage.unprobed, ", "));
    }
    if (coverage.own_allocator)
      check.summary +=
          std::format(". C++'s new goes straight to {}, and shows only in resident memory", *coverage.own_allocator);
  }
};

struct DeviceLeak {
  // Whose the growth of the whole GPU's memory is, where no figure of this process has failed.
  enum class Owner : uint8_t { nobody, us, another, unknown };

  const MemoryTrace& trace;
  bool has_tensors = kTensorsGauge.is_in(trace.points);
  Figures own{kDeviceLeak,
              has_tensors ? std::vector<Leak>{{trace, tensors}, {trace, counter_of(trace.measured)}, {trace, driver}}
                          : std::vector<Leak>{{trace, counter_of(trace.measured)}, {trace, driver}}};
  Figures whole{kDeviceLeak, {Leak(trace, whole_device)}};

  [[nodiscard]] Owner owner() const {
    if (own.outcome().verdict() == Verdict::fail || whole.outcome().verdict() <= Verdict::pass) return Owner::nobody;
    // Neither CUPTI nor NVML's figure for a process need hold what the driver keeps for graphs, streams and code.
    if (trace.measured.alone_on_gpu == true) return Owner::us;
    return kNvmlGauge.is_in(trace.points) ? Owner::another : Owner::unknown;
  }

  [[nodiscard]] const Figures& judged() const {
    const bool has_own = own.outcome().verdict() != Verdict::skipped;
    return owner() == Owner::another || (owner() == Owner::nobody && has_own) ? own : whole;
  }

  [[nodiscard]] Outcome outcome() const {
    return owner() == Owner::unknown ? Outcome::inconclusive() : judged().outcome();
  }

  void describe(Check& check) const {
    judged().describe(check);
    check.summary +=
        std::array{"", ". No other process is on the GPU",
                   ". Memory of the whole GPU grows, but not this process's share: another process may be behind it",
                   ". It may be another process, which NVML cannot tell here"}
            .at(std::to_underlying(owner()));
    const bool has_cupti = kCountedGauge.is_in(trace.points);
    if (own.outcome().verdict() != Verdict::fail) {
      if (!has_cupti && !is_foreign(trace.measured)) check.summary += ". CUPTI is unavailable";
      if (!kNvmlGauge.is_in(trace.points)) check.summary += ". NVML has no figure for this process";
    }
    if (trace.processes && !has_tensors)
      check.summary += ". This is what the program has reserved, which may be more than its tensors hold";
    if (trace.coverage.wants_cupti && !has_cupti)
      check.summary += ". CUPTI saw nothing: put libcupti on LD_LIBRARY_PATH, and run no profiler";
  }
};

Finding judge_device(const MemoryTrace& trace) {
  const Case& measured = trace.measured;
  if (backend_of(measured).has_nvml) return DeviceLeak{trace};
  if (!backend_of(measured).is_host()) return judge_leak(trace, kDeviceLeak, counter_of(measured));
  const char* const unseen = trace.processes ? "NVML shows no use of a GPU" : "NVML has no figure for this process";
  return {kDeviceLeak, Outcome::skipped(), is_foreign(measured) ? unseen : "The CPU has no device memory"};
}

// Which of a GPU's figures its one check is about: the first that grows, in the order of judge_device.
const LeakSource* subject_of(const Check& check, const Case& judged) {
  const LeakSource* first = nullptr;
  for (const LeakSource* source : {&tensors, &counter_of(judged), &driver, &whole_device}) {
    const std::vector<Level> levels = levels_of(judged.series, source->gauge, Along::seconds);
    if (levels.empty()) continue;
    if (first == nullptr) first = source;
    const double rise = std::ranges::max(levels, {}, &Level::low).low - levels[levels.size() / 4].low;
    if (check.verdict > Verdict::pass && rise > source->floor / 2) return source;
  }
  return first;
}

}  // namespace

std::vector<ChartedMemory> charted_memories(const Case& judged) {
  std::vector<ChartedMemory> memories;
  for (const LeakSource* source : {&tensors, &driver, &counter_of(judged), &whole_device, &resident, &heap}) {
    if (!source->gauge.is_in(judged.series)) continue;
    const Check* check =
        find_check(judged, source == &heap ? kHeapLeak : (source == &resident ? kResidentLeak : kDeviceLeak));
    const bool shares_check = source->resource == Resource::device && judged.settings.scenario != kLogged;
    if (check != nullptr && shares_check && source != subject_of(*check, judged)) check = nullptr;
    memories.push_back({source->title, source->gauge, check});
  }
  std::ranges::stable_sort(memories, std::greater(), [](const ChartedMemory& memory) {
    return memory.check != nullptr ? memory.check->verdict : Verdict::skipped;
  });
  return memories;
}

std::vector<Level> levels_of(std::span<const Point> points, const Gauge& gauge, Along axis) {
  std::vector<Level> levels;
  for (const Point& point : points) {
    if (!(point.*gauge.low)) continue;
    const auto low = static_cast<double>(*(point.*gauge.low));
    const auto high = static_cast<double>((point.*gauge.high).value_or(*(point.*gauge.low)));
    const double x = axis == Along::seconds ? point.seconds.value_or(0) : static_cast<double>(point.step.value_or(0));
    if (!levels.empty() && x <= levels.back().x) {
      levels.back() = {levels.back().x, std::min(levels.back().low, low), std::max(levels.back().high, high)};
    } else {
      levels.push_back({x, low, high});
    }
  }
  return levels;
}

Finding judge_leak(const MemoryTrace& trace, const char* name, const LeakSource& source) {
  return Figures{name, {Leak(trace, source)}};
}

std::vector<Finding> judge_leaks(const MemoryTrace& trace) {
  return {HeapLeak{{kHeapLeak, {Leak(trace, heap)}}, trace.coverage}, judge_leak(trace, kResidentLeak, resident),
          judge_device(trace), Figures{"leak.handles", {Leak(trace, files), Leak(trace, threads)}}};
}

std::vector<Finding> judge_worker_leaks(const Soaked& soaked) {
  return judge_leaks({.measured = soaked.measured,
                      .points = soaked.measured.series,
                      .headroom = soaked.headroom,
                      .sites = soaked.sites});
}

}  // namespace trainsoak
