#include <algorithm>
#include <ranges>

#include "bench/base/units.hpp"
#include "bench/verdicts/comparison.hpp"
#include "bench/verdicts/soak_checks.hpp"
#include "bench/verdicts/trend.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

// A point stands for the steps up to the next.
Curve loss_curve(const Case& measured) {
  Curve curve;
  for (const Point& point : measured.series) {
    if (point.step && point.loss && std::isfinite(*point.loss))
      curve.push_back({static_cast<double>(*point.step), *point.loss});
  }
  return curve;
}

// Evenly over the second half of the steps up to `end`, if there are points enough there.
std::vector<double> late_losses(const Curve& curve, double end, size_t fewest_points) {
  const auto is_late = [&](const Sample& sample) { return sample.x >= end / 2 && sample.x <= end; };
  std::vector<double> losses;
  if (std::cmp_less(std::ranges::count_if(curve, is_late), fewest_points)) return losses;
  for (int sixteenth = 8; sixteenth < 16; ++sixteenth)
    losses.push_back(std::ranges::lower_bound(curve, end * sixteenth / 16, {}, &Sample::x)->y);
  return losses;
}

struct Learning {
  double first;
  double late;
  int64_t steps;
  // The base's late loss and ours, over the steps that both made.
  std::optional<std::pair<double, double>> against_base{};
  double width = 0;  // by which those may differ

  [[nodiscard]] double highest() const {
    return std::max(first, 1.0) * (steps < kStepsToRecover ? kEarlyDivergence : kDivergence);
  }
  [[nodiscard]] bool has_left_curve() const {
    return against_base && std::abs(against_base->second - against_base->first) > width;
  }

  [[nodiscard]] Outcome outcome() const {
    if (late > highest()) return Outcome::fail();
    if (has_left_curve()) return Outcome::fail(Cause::changed);
    return Outcome::pass(Percent{against_base ? 100 * width / first : 100 * (highest() / first - 1)});
  }

  void describe(Check& check) const {
    check.name = kLearning;
    check.summary = std::format("The loss {} from {} to {}", late > highest() ? "diverged" : "went",
                                format_number(first), format_number(late));
    if (late > highest() || !against_base) return;
    check.summary +=
        std::format(", and {} the base's curve: {} where that had {}", has_left_curve() ? "left" : "follows",
                    format_number(against_base->second), format_number(against_base->first));
  }
};

}  // namespace

Finding judge_loss(const Case& now, const Case* base) {
  const Curve curve = loss_curve(now);
  if (now.settings.scenario == name_of(Scenario::infer))
    return {kLearning, Outcome::skipped(), "Inference learns nothing"};
  if (curve.empty() || !(now.loss.first > 0)) return {kLearning, Outcome::skipped(), "There is no loss to follow"};
  const bool starts_anew = now.settings.scenario == name_of(Scenario::refit);
  Learning learning{*now.loss.first, median(late_losses(curve, curve.back().x, 1)),
                    starts_anew ? kCycleSteps : now.steps.value_or(0)};
  const Curve other = base != nullptr && base->seed == now.seed ? loss_curve(*base) : Curve();
  if (other.empty()) return learning;
  const double end = std::min(curve.back().x, other.back().x);
  const std::vector<double> before = late_losses(other, end, kFewestCurvePoints);
  const std::vector<double> after = late_losses(curve, end, kFewestCurvePoints);
  if (before.empty() || after.empty()) return learning;
  learning.against_base = {median(before), median(after)};
  learning.width = kCurveWidth * std::max(learning.first, median(before));
  if (is_foreign(now) && std::abs(*base->loss.first / learning.first - 1) < kSameFirstLoss)
    learning.width = std::max(kSeededShareOfLate * median(before), kSeededShareOfFirst * learning.first);
  if (is_foreign(now)) learning.width = std::max(learning.width, kLossDeviations * robust_deviation(before));
  return learning;
}

std::vector<Finding> judge_learning(const Soaked& soaked) { return {judge_loss(soaked.measured)}; }

}  // namespace trainsoak
