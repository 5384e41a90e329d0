#include "bench/verdicts/growth.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "bench/verdicts/statistics.hpp"
#include "bench/verdicts/thresholds.hpp"
#include "bench/verdicts/trend.hpp"

namespace trainsoak {
namespace {

using Shape = Growth::Shape;

constexpr size_t kParts = 8;

double length_of(Levels levels) { return levels.back().x - levels.front().x; }

Levels last_share(Levels levels, double share) {
  return {std::ranges::lower_bound(levels, levels.back().x - share * length_of(levels), {}, &Level::x), levels.end()};
}

// Theil and Sen's, over pairs about a quarter apart so that one jump spoils few of them.
std::vector<double> slopes_in(std::span<const Sample> curve) {
  std::vector<double> slopes;
  for (size_t lag = curve.size() / 6 + 1; lag <= std::max(curve.size() * 3 / 10, curve.size() / 6 + 1); ++lag) {
    for (const auto& [from, to] : std::views::zip(curve, curve.subspan(lag)))
      slopes.push_back((to.y - from.y) / (to.x - from.x));
  }
  return slopes;
}

// From the first rise on.
Growth measured(const Trend& trend, Shape shape) {
  const std::vector<size_t> rises = trend.rises();
  const size_t first = rises.empty() || rises.front() <= trend.curve.size() / kParts ? 0 : rises.front() - 1;
  const std::span curve = std::span(trend.curve).subspan(first);
  const std::vector<double> slopes = slopes_in(curve);
  const double mean = trend.gain() / (curve.back().x - curve.front().x);
  // With few rises, most pairs lie on one level.
  const double rate = rises.size() >= kParts && median(slopes) > 0 ? median(slopes) : mean;
  return {.shape = shape,
          .size = trend.gain(),
          .rate = rate,
          .rate_low = std::clamp(quantile(slopes, 0.1), 0.0, rate),
          .rate_high = std::max(quantile(slopes, 0.9), rate),
          .since = curve.front().x,
          .starts_late = first > 0};
}

// How one quantile goes through one run.
class Course {
 public:
  Course(Levels levels, double quantile, double floor, bool has_teeth)
      : levels_(levels), quantile_(quantile), floor_(floor), has_teeth_(has_teeth) {}

  [[nodiscard]] Growth judge() const {
    // One release of a part of the growth is no tooth.
    const double hump = has_teeth_ || highest_hump(whole_.curve) > whole_.gain() ? highest_hump(whole_.curve) : 0;
    const bool has_ended = ended(0).has_value();
    bool slows = false;
    for (const double share : {kAfterWarmUp, kSettled, kLastThird, kLastThird / 2}) {
      const bool is_short = share < kSettled;
      if (is_short && last_share(levels_, share).size() < kFewestLevels) break;
      // A short stretch may lie within one tooth.
      const Trend trend =
          is_short ? trend_of(share, std::max(floor_, kHumpsInGrowth * hump)) : (share == kSettled ? settled_ : whole_);
      if (rising_parts(trend) < (is_short ? kRisingPartsOfShortStretch : kRisingParts) || has_stopped(trend)) continue;
      if (is_slowing(trend, share, slows)) {
        slows = true;
      } else if (is_short || (!has_ended && settled_.rises().size() >= kRisingParts - 1)) {
        Growth leak = measured(trend, Shape::leak);
        leak.starts_late |= is_short;
        return leak;
      }
    }
    if (const std::optional<Growth> harmless = ended(hump)) return *harmless;
    // The thin tail of a cache that has all but filled.
    if (const double tail = settled_.gains(2).back(); slows && tail < kThinTail * whole_.gain())
      return {.shape = Shape::plateau, .rate = tail / (kLastThird * length_of(levels_))};
    Growth doubt =
        measured(settled_, slows ? Shape::slowing : (has_stopped(settled_) ? Shape::stopped : Shape::few_rises));
    doubt.needed_length = 3 * (settled_.curve[settled_.rises().back()].x - levels_.front().x);
    if (doubt.shape != Shape::few_rises)
      doubt.needed_length = std::max(doubt.needed_length * 2 / 3, 1.5 * length_of(levels_));
    return doubt;
  }

  static size_t rising_parts(const Trend& trend) {
    const auto part = [&](size_t place) { return trend.part_of(place, kParts); };
    return std::set(std::from_range, trend.rises() | std::views::transform(part)).size();
  }

  static bool has_stopped(const Trend& trend) {
    const std::vector<size_t> rises = trend.rises();
    const double quiet = trend.curve.back().x - trend.curve[rises.back()].x;
    return quiet > trend.length() / 2 ||
           (quiet > kLongestShutDown * trend.length() && quiet > kPausesToStop * trend.longest_pause());
  }

 private:
  [[nodiscard]] Trend trend_of(double share, double floor) const {
    return {quantile_curve(last_share(levels_, share), quantile_), floor};
  }

  // At a pace that would halve the rate within half a run. Once a longer stretch has slowed, a shorter one must show
  // that it does not.
  static bool is_slowing(const Trend& trend, double share, bool has_slowed) {
    const std::vector<double> gains = trend.gains(kParts);
    const double early = median({gains.begin(), gains.begin() + kParts / 2});
    const double late = median({gains.begin() + kParts / 2, gains.end()});
    if (has_slowed) return late - trend.least / kParts < early * std::exp2(-share);
    return late < early * std::exp2(-share) && kendall_score(gains) <= -kSureKendallScore;
  }

  // Where it became level, if that was long enough ago.
  [[nodiscard]] std::optional<size_t> level_from(const Trend& trend) const {
    const size_t place =
        std::ranges::count_if(trend.fit, [&](double fit) { return trend.fit.back() - fit >= trend.least; });
    const double quiet = trend.curve.back().x - trend.curve[place].x;
    double pause = trend.without(place, trend.fit.size() - 1).longest_pause();
    for (const std::vector<size_t> rises = whole_.rises(); const auto [from, to] : std::views::pairwise(rises)) {
      if (whole_.curve[to - 1].x < trend.curve[place].x)
        pause = std::max(pause, whole_.curve[to].x - whole_.curve[from].x);
    }
    const bool has_ended =
        place == 0 || (quiet >= kLastThird * length_of(levels_) * 0.95 && quiet >= kPausesToEnd * pause);
    return has_ended ? std::optional(place) : std::nullopt;
  }

  // Its `rate` is the growth that was let pass, spread over the run.
  [[nodiscard]] std::optional<Growth> ended(double hump) const {
    const Trend& trend = settled_;
    const size_t last = trend.fit.size() - 1;
    std::vector<std::pair<size_t, size_t>> excuses{{0, 0}};
    for (size_t width = 1; width <= std::max<size_t>(last / kParts, 1); ++width) {
      for (size_t first = 0; first + width + 2 * (width - 1) <= last; ++first)
        excuses.emplace_back(first, first + width);
    }
    for (size_t first = last - 1; first >= last / 2 && trend.fit[last] - trend.fit[first] < kHumpsInGrowth * hump;
         --first)
      excuses.emplace_back(first, last);
    for (const auto& [from, to] : excuses) {
      const Trend rest = trend.without(from, to);
      const std::optional<size_t> place = level_from(rest);
      if (!place) continue;
      const std::span level = std::span(trend.curve).subspan(*place);
      const double creep =
          std::max((rest.fit[last] - rest.fit[*place]) / (level.back().x - level.front().x), median(slopes_in(level)));
      // A jump may be one block of a leak, and so may the rises before it.
      const double blocks = to == from ? 0 : (*place == 0 ? trend.fit[to] - trend.fit[from] : whole_.gain());
      return Growth{.shape = Shape::flat, .rate = creep + kRisingParts * blocks / length_of(levels_)};
    }
    return std::nullopt;
  }

  Levels levels_;
  double quantile_;
  double floor_;
  bool has_teeth_;
  Trend whole_ = trend_of(kAfterWarmUp, floor_);
  Trend settled_ = trend_of(kSettled, floor_);
};

// Of a curve with one point for each of a few events, nearly all of which must rise.
Growth judge_events(const Curve& events, double floor, size_t rises_in_leak, Levels levels) {
  if (events.size() < 3 || events.size() > kTrendWindows) return {};
  const Trend trend(events, floor);
  const bool is_steady = Course::rising_parts(trend) >= std::min(events.size() - 1, kRisingPartsOfShortStretch) &&
                         trend.gain() > trend.least && trend.length() > kLastThird * length_of(levels) &&
                         !Course::has_stopped(trend) && trend.gains(2).back() > trend.gain() / 3;
  if (!is_steady) return {};
  Growth growth = measured(trend, trend.rises().size() >= rises_in_leak ? Shape::leak : Shape::few_rises);
  growth.needed_length = 2 * length_of(levels);
  return growth;
}

// A window that is shorter than a tooth has no trough in it, and one between two evaluations no peak.
Growth judge_troughs_and_peaks(const Sawtooth& teeth, Levels levels, double floor) {
  std::vector<double> moves;  // a trough or a peak is missed by as much as one of these
  for (const auto& [from, to] : std::views::pairwise(levels)) moves.push_back(std::abs(to.low - from.low));
  floor = std::max({floor, 3 * median(moves), kLeastShareOfTooth * teeth.height});
  const auto sample = [](const Level& level) { return Sample{level.x, level.low}; };
  Growth worst =
      judge_events({std::from_range, std::views::transform(teeth.troughs, sample)}, floor, kRisingParts, levels);
  for (const size_t windows : {kParts, kRisingParts + 1}) {
    Curve peaks = quantile_curve(levels, 1, windows);
    // Above the lowest level, whose own growth is judged already.
    for (const Curve lows = quantile_curve(levels, kQuantiles.front(), windows);
         const auto& [peak, low] : std::views::zip(peaks, lows))
      peak.y -= low.y;
    const Growth growth = judge_events(peaks, std::max(floor, peaks.front().y / 2), kRisingPartsOfShortStretch, levels);
    if (growth.shape > worst.shape && peaks.size() == windows) worst = growth;
  }
  return worst;
}

// For the message only.
void name_harmless_shape(Levels warm, double floor, Growth& growth) {
  const Trend trend(quantile_curve(warm, kQuantiles.front()), floor);
  const double height = std::ranges::max(warm, {}, &Level::high).high - std::ranges::min(warm, {}, &Level::low).low;
  const bool is_steady = trend.least < std::max(2 * floor, trend.gain() / 4);
  const bool has_grown = is_steady && trend.gain() >= trend.least && trend.gain() > height / 2;
  growth.size = has_grown ? trend.gain() : height;
  growth.shape = height < floor
                     ? Shape::flat
                     : (!has_grown ? Shape::sawtooth : (trend.rises().size() > 1 ? Shape::plateau : Shape::jump));
}

Growth judge_whole(Levels levels, double floor) {
  const Levels warm = last_share(levels, kAfterWarmUp);
  const Sawtooth teeth = find_sawtooth(warm, floor);
  Growth worst = judge_troughs_and_peaks(teeth, warm, floor);
  for (const double quantile : kQuantiles) {
    if (worst.shape == Shape::leak) break;
    const Growth growth = Course(levels, quantile, floor, teeth.troughs.size() > 1).judge();
    const bool both_harmless = growth.is_harmless() && worst.is_harmless();
    if (both_harmless ? growth.rate > worst.rate : growth.shape > worst.shape) worst = growth;
  }
  if (worst.is_harmless()) name_harmless_shape(warm, floor, worst);
  if (worst.shape == Shape::sawtooth && teeth.period > 0) worst.size = teeth.height;
  worst.until = levels.back().x;
  worst.tooth_height = teeth.height;
  worst.period = teeth.period;
  return worst;
}

// Growth that has met the capacity cannot go on, so its end proves nothing.
Growth judge(Levels levels, double floor, double capacity) {
  Growth growth = judge_whole(levels, floor);
  const Levels room(levels.begin(),
                    std::ranges::find_if(levels, [&](const Level& level) { return level.low >= kFull * capacity; }));
  if (growth.shape == Shape::leak || room.size() == levels.size() || room.size() < kFewestLevels) return growth;
  Growth climb = judge_whole(room, floor);
  if (climb.shape != Shape::leak) return growth;
  climb.fills_up = true;
  // So early, it may have been a model that was loading.
  if (length_of(room) < (1 - kAfterWarmUp) * length_of(levels)) climb.shape = Shape::near_capacity;
  return climb;
}

// The least of a series of rates, each a quarter more than the last, at which a leak added to these samples fails.
std::optional<double> prove_sensitivity(Levels levels, double floor, double let_pass) {
  const auto fails = [&](double rate) {
    std::vector<Level> leaking(std::from_range, levels);
    for (Level& level : leaking)
      level = {level.x, level.low + rate * (level.x - levels[0].x), level.high + rate * (level.x - levels[0].x)};
    return judge_whole(leaking, floor).shape == Shape::leak;
  };
  int doublings = 0;
  while (!fails(std::ldexp(floor / length_of(levels), doublings))) {
    if (++doublings > 40) return std::nullopt;
  }
  // A leak may be part of the samples already, and makes a small addition fail.
  const double passing = std::ldexp(floor / length_of(levels), doublings - 1) + let_pass;
  for (int quarters = 1; quarters < 10; ++quarters) {
    if (const double rate = passing * std::pow(1.25, quarters); fails(rate)) return rate;
  }
  return std::nullopt;
}

}  // namespace

Growth classify_growth(Levels levels, double floor, double capacity) {
  if (levels.size() < kFewestLevels || last_share(levels, kSettled).size() < kRisingParts + 1) return {};
  Growth growth = judge(levels, floor, capacity);
  if (!growth.is_harmless()) return growth;
  const std::optional<double> rate = prove_sensitivity(levels, floor, growth.rate);
  if (!rate) return {};
  growth.detectable_rate = *rate;
  return growth;
}

}  // namespace trainsoak
