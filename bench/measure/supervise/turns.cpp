#include "bench/measure/supervise/turns.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "bench/base/clock.hpp"
#include "bench/probes/host.hpp"
#include "bench/verdicts/thresholds.hpp"

namespace trainsoak {
namespace {

constexpr double kTurnSeconds = 0.02;
constexpr int kTurnsPerLook = 12;
constexpr double kFalseAlarmRate = 0.01;          // for a whole run
constexpr std::array kLooks{1.0, 1.5, 2.0, 4.0};  // in multiples of the fewest pairs that could decide

// Leaves a worker stopped except during `work`.
template <class Work>
auto in_turn(Session& session, Work work) {
  session.process().resume();
  auto result = work();
  session.process().pause();
  return result;
}

double take_turn(Session& session) {
  return in_turn(session, [&] { return session.time_turn(kTurnSeconds); });
}

// The logarithms of b's time over a's, in the order ABBA so that a trend favours neither.
std::vector<double> take_turns(Session& a, Session& b, int turns) {
  std::vector<double> ratios;
  for (int turn = 0; turn < turns; ++turn) {
    const double first = take_turn(turn % 2 == 0 ? a : b);
    const double second = take_turn(turn % 2 == 0 ? b : a);
    ratios.push_back(std::log(turn % 2 == 0 ? second / first : first / second));
  }
  return ratios;
}

// The logarithm of aged over fresh, if it is clearly above 0 or clearly below the threshold.
std::optional<double> decided(const std::vector<double>& ratios) {
  const Estimate estimate = signed_rank_estimate(ratios, kFalseAlarmRate);
  return estimate.low > 0 || estimate.high < kDecayThreshold ? std::optional(estimate.centre) : std::nullopt;
}

std::optional<double> turns_until_decided(Session& fresh, Session& aged) {
  constexpr int kMostLooks = 5;
  std::vector<double> ratios;
  for (int look = 0; look < kMostLooks; ++look) {
    ratios.append_range(take_turns(fresh, aged, kTurnsPerLook));
    if (const auto ratio = decided(ratios)) return ratio;
  }
  return std::nullopt;
}

// One side of a comparison, over all its processes.
class Contender {
 public:
  explicit Contender(const Side& side) : side_(side) {}

  Session& start(const Limits& limits) {
    scratch_ = {};
    session_.emplace(side_.job, side_.platform, limits, scratch_);
    take_turn(*session_);  // the first step
    first_steps_.push_back(scratch_.first_step_s.value());
    step_ms_ = take_turn(*session_);
    return *session_;
  }

  void profile() {
    profiles_.push_back(in_turn(*session_, [&] { return session_->ask({Ask::profile}).layers.value(); }));
  }
  void stop() { session_.reset(); }
  [[nodiscard]] double step_ms() const { return step_ms_; }

  void report() const {
    side_.record.first_step_s = median(first_steps_);
    side_.record.layers = profiles_.front();
    for (size_t i = 0; i < profiles_.front().size(); ++i) {
      for (const auto time : {&LayerRecord::ms, &LayerRecord::library_ms}) {
        const auto time_in = [&](const Table<LayerRecord>& profile) { return (profile.at(i).*time).value_or(0); };
        side_.record.layers[i].*time = median({std::from_range, std::views::transform(profiles_, time_in)});
      }
    }
  }

 private:
  const Side& side_;
  Case scratch_;
  std::optional<Session> session_;
  double step_ms_ = 0;
  std::vector<double> first_steps_;
  std::vector<Table<LayerRecord>> profiles_;
};

// The process is the unit: its turns share one placement in memory, and are not independent.
double time_one_pair(Contender& a, Contender& b, const Limits& limits, bool& fits_together) {
  Session& first = a.start(limits);
  const int turns = a.step_ms() > 100 ? 4 : 12;
  double ratio = 0;
  try {
    if (fits_together) ratio = median(take_turns(first, b.start(limits), turns));
  } catch (const WorkerFailure& failure) {
    if (failure.status != Status::out_of_memory) throw;
    fits_together = false;
    b.stop();
  }
  const auto alone = [&](Session& session) { return std::log(median(time_alone(session, turns))); };
  if (!fits_together) ratio = -alone(first);
  a.profile();
  if (!fits_together) {
    a.stop();
    ratio += alone(b.start(limits));
  }
  b.profile();
  a.stop();
  b.stop();
  return ratio;
}

std::optional<double> least_against_fresh(const Job& job, const Platform& platform, const Limits& limits,
                                          const std::function<std::optional<double>(Session&)>& ratio_against) {
  constexpr int kProcesses = 3;  // one could be lucky in where its memory lies
  std::optional<double> least = INFINITY;
  try {
    for (int i = 0; i < kProcesses && least > kDecayThreshold; ++i) {
      Case unused;
      const Side side{job, platform, unused};
      Contender fresh(side);
      least = std::min(least, ratio_against(fresh.start(limits)));
    }
  } catch (const WorkerFailure& failure) {
    if (failure.status != Status::out_of_memory) throw;
    least.reset();
  }
  return least;
}

}  // namespace

std::optional<double> time_against_fresh(Session& aged, const Job& job, const Platform& platform,
                                         const Limits& limits) {
  aged.process().pause();
  const auto least =
      least_against_fresh(job, platform, limits, [&](Session& fresh) { return turns_until_decided(fresh, aged); });
  aged.process().resume();
  return least;
}

std::vector<double> time_alone(Session& session, int turns) {
  std::vector<double> times(turns);
  session.process().resume();
  for (double& time : times) time = session.time_turn(kTurnSeconds);
  return times;
}

std::optional<double> time_against_fresh(std::span<const double> aged_alone, const Job& job, const Platform& platform,
                                         const Limits& limits) {
  return least_against_fresh(job, platform, limits, [&](Session& fresh) {
    std::vector<double> ratios = time_alone(fresh);
    for (size_t i = 0; i < ratios.size(); ++i) ratios[i] = std::log(aged_alone[i] / ratios[i]);
    return decided(ratios);
  });
}

std::optional<double> time_on_one_thread(const Case& soaked, const Job& job, Platform platform, const Limits& limits) {
  constexpr double kLongestTurnMs = 800;
  constexpr double kWantedMs = 150;
  if (!soaked.exchange_ms || soaked.status != Status::ok || !is_virtual_machine()) return std::nullopt;
  const double turn_ms = soaked.step_ms.value_or(INFINITY) * soaked.settings.threads.value_or(1) *
                         (job.scenario == Scenario::steady || job.scenario == Scenario::infer ? 1 : kCycleSteps);
  if (turn_ms > kLongestTurnMs) return std::nullopt;
  platform.launcher.environment["OMP_NUM_THREADS"] = "1";
  try {
    Case unused;
    Session session(job, platform, limits, unused);
    session.time_turn(0);  // the first step
    return median(time_alone(session, static_cast<int>(std::ceil(kWantedMs / std::max(turn_ms, kTurnSeconds * 1e3)))));
  } catch (const WorkerFailure&) {
    return std::nullopt;
  }
}

void decide_by_pairs(PairedSpeed& speed, int comparisons, double seconds,
                     const std::function<double(bool is_base_first)>& time_pair) {
  const double error_rate = kFalseAlarmRate / comparisons / kLooks.size();
  const int64_t start = monotonic_ns();
  std::vector<double> ratios;
  for (const double look : kLooks) {
    const double pairs = std::ceil(look * fewest_differences(error_rate));
    const double spent = seconds_since(start);
    if (!ratios.empty() && spent * pairs / static_cast<double>(ratios.size()) > seconds) break;
    // By lot, since whichever starts first gets the pages that the last pair freed last. Strict alternation would hand
    // each side the same pages, good or bad, in every pair.
    while (static_cast<double>(ratios.size()) < pairs) ratios.push_back(time_pair(std::random_device()() % 2 == 0));
    speed.estimate = signed_rank_estimate(ratios, error_rate);
    speed.pairs = ratios.size();
    if (speed.is_clear()) break;
  }
}

Finding time_in_turns(const Side& base, const Side& now, const Limits& limits, int comparisons, double seconds) {
  Contender a(base);
  Contender b(now);
  const bool is_exclusive = now.platform.description.is_exclusive;
  bool fits_together = !is_exclusive;
  PairedSpeed speed{base.record, now.record};
  decide_by_pairs(speed, comparisons, seconds, [&](bool is_base_first) {
    return is_base_first ? time_one_pair(a, b, limits, fits_together) : -time_one_pair(b, a, limits, fits_together);
  });
  if (!fits_together) speed.turns = is_exclusive ? PairedSpeed::Turns::exclusive : PairedSpeed::Turns::too_big;
  a.report();
  b.report();
  return speed;
}

}  // namespace trainsoak
