#include <algorithm>
#include <cmath>

#include "bench/base/interrupt.hpp"
#include "bench/commands/commands.hpp"
#include "bench/measure/supervise/soak_case.hpp"
#include "bench/verdicts/comparison.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

struct Trial {
  const char* fault;
  const char* check;
  Scenario scenario = Scenario::steady;
  bool needs_own_memory = false;
};

constexpr std::array<Trial, 18> kTrials{{{"nan", "finite"},
                                         {"heap-leak=64B", "leak.heap"},
                                         {"heap-leak=10KB", "leak.heap", Scenario::threads},
                                         {"rss-leak=4MB", "leak.rss", Scenario::refit},
                                         {"device-leak", "leak.device", Scenario::steady, true},
                                         {"handle-leak", "leak.handles"},
                                         {"thread-leak", "leak.handles"},
                                         {"decay=3000%", "decay"},
                                         {"bit-flip", "replay", Scenario::refit},
                                         {"wrong-gradient", "reference"},
                                         {"wrong-gradient", "numerics"},
                                         {"peak=5%", "peak_memory"},
                                         {"slowdown=200%", "speed"},
                                         {"stall", "throughput"},
                                         {"diverge", "learning"},
                                         {"startup", "startup"},
                                         {"crash", "support"},
                                         {"hang", "support"}}};

class Prover {
 public:
  explicit Prover(const Platform& platform) : platform_(platform), clean_(soak_case(spec_for({}), platform, limits_)) {}

  [[nodiscard]] const Case& clean() const { return clean_; }

  // A late start must be late for this device, whose own start may take seconds.
  [[nodiscard]] double delay_seconds() const { return std::ceil(2 + 5 * clean_.first_step_s.value_or(0)); }

  [[nodiscard]] std::string fault_of(const Trial& trial) const {
    // Twice as much time in stalls as in steps, and in too few steps to move the median.
    if (trial.fault == std::string_view("stall"))
      return std::format("stall={:.0f}", std::clamp(50 / clean_.step_ms.value(), 3.0, 100.0));
    return trial.fault == std::string_view("startup") ? std::format("startup={}s", delay_seconds()) : trial.fault;
  }

  [[nodiscard]] Check outcome_of(const Trial& trial) const {
    const std::string name = trial.check;
    const CaseSpec spec = spec_for(trial);
    if (name == kReference) return judge_reference(clean_, verify_layers(spec, platform_, limits_));
    if (name == kNumerics)
      return judge_numerics(clean_, verify_layers(spec_for({}), platform_, limits_),
                            verify_layers(spec, platform_, limits_));
    Case faulty = soak_case(spec, platform_, name == kStartup ? Limits{delay_seconds()} : limits_);
    put_checks(faulty, compare_cases(clean_, faulty));
    const Check* const check = find_check(faulty, name);
    return check != nullptr ? *check : Check{name, Verdict::skipped, faulty.reason.value_or("it was not applied")};
  }

 private:
  // A second's worth, but enough for the faintest leak to stand out.
  [[nodiscard]] int64_t steady_steps() const {
    return std::clamp<int64_t>(std::llround(1e3 / clean_.step_ms.value()), 320, 2000);
  }

  [[nodiscard]] CaseSpec spec_for(const Trial& trial) const {
    Selection selection{.names = {"mlp-small"}, .scenarios = {trial.scenario}, .launches = {LaunchMode::direct}};
    if (trial.fault != nullptr) selection.faults = {fault_of(trial)};
    if (trial.fault == nullptr || trial.check == std::string_view("decay")) {
      selection.seconds = 2;
    } else {
      selection.steps = trial.scenario == Scenario::steady ? steady_steps() : 30 * kCycleSteps;
    }
    return select_cases(selection, *platform_.backend).front();
  }

  const Platform& platform_;
  Limits limits_{.watchdog_seconds = 2};
  Case clean_;
};

Verdict prove_checks(const Platform& platform, Progress& progress) {
  const auto tell = [&](const char* word, const char* check, const std::string& fault, const std::string& summary) {
    progress.tell(std::format("  {:<9} {:<13} {:<15} {}", word, check, fault, summary));
  };
  progress.tell(describe(platform));
  const Prover prover(platform);
  const Case& clean = prover.clean();
  Verdict verdict = clean.verdict;
  tell(verdict == Verdict::pass ? "quiet" : "ALARM", "all", "no fault",
       clean.reason.value_or("A clean run's verdict is " + name_of(verdict)));
  for (const Trial& trial : kTrials) {
    if (interrupt_signal() != 0 || clean.status != Status::ok) break;
    if (trial.needs_own_memory && !platform.has_own_memory()) continue;
    const Check check = prover.outcome_of(trial);
    const bool is_unsure = check.verdict == Verdict::inconclusive;
    if (check.verdict != Verdict::fail) verdict = std::max(verdict, is_unsure ? Verdict::inconclusive : Verdict::fail);
    tell(check.verdict == Verdict::fail ? "fired" : (is_unsure ? "unsure" : "MISSED"), trial.check,
         prover.fault_of(trial), check.summary);
  }
  if (const Check* const health = find_check(clean, kHealth); health != nullptr && platform.backend->has_nvml)
    tell("not tried", kHealth, "", "An ECC error or Xid cannot be planted. " + health->summary);
  return verdict;
}

}  // namespace

Verdict selftest(const DeviceChoice& devices, Progress& progress) {
  Result result;
  catch_interrupts();
  Verdict verdict = Verdict::skipped;
  for (const StackSet& stack_set : find_devices(devices, result, progress).stack_sets) {
    const FileDescriptor lock = take_device(stack_set.front(), progress);
    for (const Platform& platform : stack_set) verdict = std::max(verdict, prove_checks(platform, progress));
  }
  if (interrupt_signal() != 0) result.notes.push_back({Verdict::inconclusive, "The test was interrupted"});
  for (const Note& note : result.notes) {
    progress.tell(note.summary + ".");
    verdict = std::max(verdict, note.verdict);
  }
  progress.tell(verdict == Verdict::pass ? "Every planted fault was caught." : "Not every check could be proved here.");
  return verdict;
}

}  // namespace trainsoak
