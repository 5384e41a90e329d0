#include "bench/verdicts/leaks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/records/units.hpp"
#include "bench/verdicts/growth.hpp"

namespace trainsoak {
namespace {

using Column = std::optional<int64_t> Point::*;
using Shape = Growth::Shape;

struct Source {
  const char* title;
  Column low;
  Column high;
  double floor;  // the least growth that matters
  Resource resource;
  double Headroom::* headroom;

  [[nodiscard]] bool counts_bytes() const { return resource != Resource::file && resource != Resource::thread; }
};

// Exact counts can have low floors. Resident memory and the driver's figures move in pages and in 2 MiB blocks.
constexpr Source kHeap{"Heap", &Point::heap_low, &Point::heap_high, 4 << 10, Resource::heap, &Headroom::host_bytes};
constexpr Source kRss{"Resident memory", &Point::rss_low,   &Point::rss_high,
                      1 << 20,           Resource::mapping, &Headroom::host_bytes};
constexpr Source kCupti{"Device memory (CUPTI)", &Point::device_low,     &Point::device_high, 4 << 10,
                        Resource::device,        &Headroom::device_bytes};
constexpr Source kNvml{"Device memory (NVML)", &Point::device_process_low, &Point::device_process_high, 8 << 20,
                       Resource::device,       &Headroom::device_bytes};
constexpr Source kWholeDevice{"Memory of the whole GPU", &Point::whole_device_low, &Point::whole_device_high, 8 << 20,
                              Resource::device,          &Headroom::device_bytes};
constexpr Source kFiles{
    "The number of open files", &Point::files_low, &Point::files_high, 4, Resource::file, &Headroom::files};
constexpr Source kThreads{
    "The number of threads", &Point::threads_low, &Point::threads_high, 4, Resource::thread, nullptr};

class LeakJudge {
 public:
  LeakJudge(const Case& soaked, const Headroom& headroom, const std::vector<Site>& sites)
      : case_(soaked), headroom_(headroom), sites_(sites) {
    if (soaked.settings.scenario == name_of(Scenario::refit)) cycle_ = "cycle";
    if (soaked.settings.scenario == name_of(Scenario::threads)) cycle_ = "thread";
  }

  [[nodiscard]] bool has(const Source& source) const {
    return std::ranges::any_of(case_.series, [&](const Point& point) { return (point.*source.low).has_value(); });
  }

  [[nodiscard]] Check judge(const char* name, const Source& source) const {
    std::vector<Level> levels;
    for (const Point& point : case_.series) {
      const std::optional<int64_t> low = point.*source.low;
      if (!low) continue;
      levels.push_back({static_cast<double>(point.step), static_cast<double>(*low),
                        static_cast<double>((point.*source.high).value_or(*low))});
    }
    if (levels.empty()) return {name, Verdict::skipped, fmt::format("{} is unavailable", source.title)};
    const Growth growth = classify_growth(levels, source.floor);
    const std::string size = amount(source, growth.size);
    const auto pass = [&](const std::string& what) {
      return Check{name, Verdict::pass,
                   fmt::format("{} {}; a leak of {} would have shown", source.title, what,
                               rate(source, growth.detectable_rate))};
    };
    switch (growth.shape) {
      case Shape::too_short: return {name, Verdict::skipped, too_short(levels.size())};
      case Shape::flat: return pass("is flat");
      case Shape::sawtooth: return pass("swings by " + size + " and comes back");
      case Shape::jump: return pass("jumped by " + size + " once");
      case Shape::plateau: return pass("grew by " + size + " and levelled off");
      case Shape::slowing:
        return {name, Verdict::inconclusive,
                fmt::format("{} still grows {}, but ever more slowly; run twice as long to see whether it stops",
                            source.title, rate(source, growth.rate_low))};
      case Shape::leak: break;
    }
    return failure(name, source, growth);
  }

 private:
  static std::string amount(const Source& source, double value) {
    return source.counts_bytes() ? format_bytes(value) : format_number(value);
  }

  [[nodiscard]] double steps_in_unit() const { return cycle_.empty() ? 1 : kCycleSteps; }
  [[nodiscard]] double steps_per_second() const {
    return static_cast<double>(case_.steps.value_or(0)) / case_.seconds.value_or(1);
  }

  [[nodiscard]] std::string rate(const Source& source, double per_step) const {
    return fmt::format("{} a {}", amount(source, per_step * steps_in_unit()), cycle_.empty() ? "step" : cycle_);
  }

  [[nodiscard]] std::string too_short(size_t samples) const {
    const double steps =
        static_cast<double>(case_.steps.value_or(0)) * (kFewestLevels + 1) / static_cast<double>(samples);
    return fmt::format("Too short to judge: needs about {:.0f} steps ({})", steps,
                       format_seconds(steps / steps_per_second()));
  }

  [[nodiscard]] Check failure(const char* name, const Source& source, const Growth& growth) const {
    Check check{
        .name = name, .verdict = Verdict::fail, .interval_low = growth.rate_low, .interval_high = growth.rate_high};
    (source.counts_bytes() ? check.bytes_per_step : check.handles_per_step) = growth.rate;
    if (source.counts_bytes() && !cycle_.empty()) check.bytes_per_cycle = growth.rate * kCycleSteps;
    const double per_second = growth.rate * steps_per_second();
    check.summary = fmt::format("{} grows {} ({} to {}){}: {} in 8 h", source.title, rate(source, growth.rate),
                                amount(source, growth.rate_low * steps_in_unit()),
                                amount(source, growth.rate_high * steps_in_unit()),
                                growth.since > 0 ? fmt::format(", at least since step {:.0f}", growth.since) : "",
                                amount(source, per_second * 8 * 3600));
    if (source.headroom != nullptr) {
      check.seconds_until_exhausted = headroom_.*source.headroom / per_second;
      check.summary += ", and runs out in " + format_seconds(*check.seconds_until_exhausted);
    }
    name_culprit(source, check);
    return check;
  }

  void name_culprit(const Source& source, Check& check) const {
    const Site* culprit = nullptr;
    for (const Site& site : sites_) {
      // Resident memory grows through the heap as well as through mappings.
      const bool fits =
          site.resource == source.resource || (source.resource == Resource::mapping && site.resource == Resource::heap);
      if (fits && (culprit == nullptr || site.amount > culprit->amount)) culprit = &site;
    }
    // A site that holds less than a few steps' worth was only caught with something in hand.
    const double per_step = check.bytes_per_step.value_or(check.handles_per_step.value_or(0));
    if (culprit == nullptr || static_cast<double>(culprit->amount) < 2 * per_step) {
      check.summary += "; it could not be traced to a call";
      return;
    }
    check.library = culprit->library;
    check.function = culprit->function;
    check.summary += fmt::format("; {} by {} in {}", source.counts_bytes() ? "allocated" : "made", culprit->library,
                                 culprit->function);
  }

  const Case& case_;
  const Headroom& headroom_;
  const std::vector<Site>& sites_;
  std::string cycle_;
};

// The weightier check, or both summaries if they agree.
Check combine(Check first, const Check& second) {
  if (second.verdict > first.verdict) return second;
  if (second.verdict == first.verdict && second.summary != first.summary) first.summary += ". " + second.summary;
  return first;
}

Check judge_device(const LeakJudge& judge, const Case& soaked) {
  constexpr const char* kName = "leak.device";
  if (soaked.settings.backend == "cpu") return {kName, Verdict::skipped, "The CPU has no device memory"};
  Check own = combine(judge.judge(kName, kCupti), judge.judge(kName, kNvml));
  Check whole = judge.judge(kName, kWholeDevice);
  if (own.verdict == Verdict::fail) return own;
  if (whole.verdict > Verdict::pass && judge.has(kNvml)) {
    own.summary += ". Memory of the whole GPU grows, through another process";
  } else if (whole.verdict > Verdict::pass) {
    // CUPTI sees allocation calls, but not what the driver keeps for graphs, streams and code.
    const bool is_alone = soaked.neighbours == 0;
    whole.verdict = is_alone ? whole.verdict : Verdict::inconclusive;
    whole.summary += is_alone ? ". NVML lists no other process on the GPU"
                              : ". It may be another process, which NVML cannot tell here";
    own = whole;
  } else if (own.verdict == Verdict::skipped) {
    own = whole;
  }
  if (!judge.has(kCupti)) own.summary += ". CUPTI is unavailable";
  if (!judge.has(kNvml)) own.summary += ". NVML has no figure for this process";
  return own;
}

}  // namespace

std::vector<Check> judge_leaks(const Case& soaked, const Headroom& headroom, const std::vector<Site>& sites) {
  const LeakJudge judge(soaked, headroom, sites);
  return {judge.judge("leak.heap", kHeap), judge.judge("leak.rss", kRss), judge_device(judge, soaked),
          combine(judge.judge("leak.handles", kFiles), judge.judge("leak.handles", kThreads))};
}

}  // namespace trainsoak
