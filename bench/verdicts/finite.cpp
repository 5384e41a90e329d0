#include "bench/verdicts/programs.hpp"
#include "bench/verdicts/soak_checks.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

constexpr const char* kFinite = "finite";

struct Finite {
  const Case& measured;
  std::optional<NonFiniteReport> found;

  [[nodiscard]] Outcome outcome() const { return found ? Outcome::fail() : Outcome::pass(AnyFault()); }

  void describe(Check& check) const {
    check.name = kFinite;
    if (found) {
      check.summary = std::format("NaN or infinity at step {}, first in {}", found->step, found->where);
      check.step = found->step;
      check.layer = found->layer;
      return;
    }
    const bool trains = measured.settings.scenario != name_of(Scenario::infer);
    check.summary = std::format("Loss{} and weights were finite in {} steps", trains ? ", gradients" : "",
                                measured.steps.value_or(0));
    if (measured.loss.overflows > 0)
      check.summary += std::format("; loss scaling handled {} overflows", *measured.loss.overflows);
  }
};

}  // namespace

// A best loss starts at infinity, and one that loss scaling skips comes back.
Finding judge_printed_losses(const Recording& recording) {
  for (const auto& [name, loss] : recording.losses) {
    if (!loss.non_finite_since || (loss.values.empty() && name != "loss")) continue;
    Finding check(
        kFinite, Outcome::fail(),
        std::format("The program has printed a loss of NaN or infinity ever since step {}", *loss.non_finite_since));
    check.step = loss.non_finite_since;
    return check;
  }
  if (!recording.losses.empty())
    return {kFinite, Outcome::pass(AnyFault()), "The last loss that the program printed is finite"};
  return {kFinite, Outcome::skipped(),
          recording.steps ? "The program printed no loss" : "The output is read only with --step-regex"};
}

std::vector<Finding> judge_finite(const Soaked& soaked) { return {Finite{soaked.measured, soaked.non_finite}}; }

}  // namespace trainsoak
