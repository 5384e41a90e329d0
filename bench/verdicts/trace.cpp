// Growth in a program that is not ours. It is sampled at any moment of a step, and it starts up and shuts down.
#include <algorithm>
#include <ranges>

#include "bench/verdicts/growth.hpp"
#include "bench/verdicts/leaks.hpp"
#include "bench/verdicts/statistics.hpp"

namespace trainsoak {
namespace {

// Programs keep a little for each step on purpose, such as a list of losses.
double floor_for(Levels levels, const LeakSource& source) {
  if (!source.counts_bytes()) return source.floor;
  const double least =
      std::max(source.floor, source.resource == Resource::mapping ? kProgramResidentFloor : kProgramFloor);
  return std::clamp(kFloorShare * median({std::from_range, std::views::transform(levels, &Level::low)}), least,
                    kHighestFloor);
}

// Up to where the level falls for good.
Levels without_shut_down(Levels levels, double floor) {
  const auto from = [&](double share) {
    return std::ranges::lower_bound(levels, std::lerp(levels.back().x, levels.front().x, share), {}, &Level::x);
  };
  const auto low_of = [](Levels part, double share) {
    return quantile({std::from_range, std::views::transform(part, &Level::low)}, share);
  };
  const Levels late(from(kLongestShutDown), levels.end());
  // A long shut-down fills most of that stretch, so the level before it counts too.
  const double before = low_of({from(1.5 * kLongestShutDown), late.begin() + 1}, 0.25);
  const double height = std::max(low_of(late, 0.75), std::min(before, late.front().low)) - floor;
  const size_t kept = levels.size() + 1 -
                      std::ranges::find_last_if(late, [&](const Level& level) { return level.low >= height; }).size();
  return levels.first(kept - kept / 50);
}

Growth classify_program(Levels levels, const LeakSource& source, Sampling sampling, double capacity) {
  if (levels.size() < kFewestLevels) return {};
  const double floor = floor_for(levels, source);
  return classify_growth(sampling == Sampling::goes_on ? levels : without_shut_down(levels, floor), floor, capacity);
}

// The programs of a log, between which it falls idle. One stray reading, after which it goes on as before, does not
// part them.
std::vector<Levels> programs_in(Levels levels) {
  const double idle = kIdle * quantile({std::from_range, std::views::transform(levels, &Level::high)}, 0.99);
  const auto is_end = [&](const Level& level) {
    return level.high < idle && (&level == &levels.back() || std::next(&level)->high < std::prev(&level)->low - idle ||
                                 std::next(&level)->high < idle);
  };
  std::vector<Levels> programs;
  for (auto start = levels.begin(); start != levels.end();) {
    start = std::find_if(start, levels.end(), [&](const Level& level) { return level.high >= idle; });
    const auto end = std::find_if(start, levels.end(), is_end);
    const Levels program(std::exchange(start, end), end);
    if (program.size() >= std::max<size_t>(kFewestLevels, levels.size() / kMostPrograms)) programs.push_back(program);
  }
  return programs;
}

}  // namespace

Growth classify_trace(Levels levels, const LeakSource& source, Sampling sampling, double capacity) {
  const std::vector<Levels> programs = sampling == Sampling::log ? programs_in(levels) : std::vector<Levels>();
  if (programs.empty()) return classify_program(levels, source, sampling, capacity);
  Growth worst;
  for (const Levels program : programs) {
    const Growth growth = classify_program(program, source, sampling, capacity);
    const bool both_harmless = growth.is_harmless() && worst.is_harmless();
    if (both_harmless ? growth.detectable_rate > worst.detectable_rate : growth.shape > worst.shape) worst = growth;
  }
  return worst;
}

}  // namespace trainsoak
