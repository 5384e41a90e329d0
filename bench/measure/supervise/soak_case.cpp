#include "bench/measure/supervise/soak_case.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "bench/base/clock.hpp"
#include "bench/measure/supervise/recorder.hpp"
#include "bench/measure/supervise/turns.hpp"
#include "bench/probes/host.hpp"
#include "bench/records/shape.hpp"
#include "bench/verdicts/growth.hpp"
#include "kernels/fused/control.hpp"
#include "layers/workload.hpp"

namespace trainsoak {
namespace {

constexpr double kBurstSeconds = 0.04;
constexpr double kControlSeconds = 0.07;
constexpr double kGpuReadingSeconds = 0.2;
constexpr int64_t kSamplesInCountedRun = 32;
constexpr double kLongestTraceSeconds = 3;

class CaseRun {
 public:
  CaseRun(const CaseSpec& spec, const Platform& platform, const Limits& limits,
          const Checkpoints::Take& take_checkpoint)
      : spec_(spec),
        platform_(platform),
        limits_(limits),
        checkpoints_(take_checkpoint),
        case_(blank_case(spec, platform)) {
    if (platform.backend->has_nvml) monitor_.emplace(platform.description);
  }

  Case run(const AfterBurst& after_burst) {
    try {
      measure(after_burst);
      if (!aged_alone_.empty())
        soaked_.aged_over_fresh = time_against_fresh(aged_alone_, spec_.job, platform_, {limits_.watchdog_seconds});
    } catch (const WorkerFailure& failure) {
      if (recorder_) recorder_->fill(case_);
      record_failure(failure, case_);
      if (case_.steps && soaked_.sites.empty() && has_leak()) trace_in_new_worker();
    }
    if (monitor_) soaked_.health = monitor_->finish();
    soaked_.health.monitor_errors.insert_range(monitor_errors_);
    if (case_.steps) {
      case_.control_version = fused::kControlVersion;
      recorder_->fill(soaked_);
      soaked_.headroom = headroom();
      for (const auto judge : kSoakChecks) put_checks(case_, judge(soaked_));
    } else if (monitor_ && case_.status != Status::skipped) {
      put_checks(case_, judge_health(soaked_));
    }
    settle(case_);
    return std::move(case_);
  }

 private:
  void measure(const AfterBurst& after_burst) {
    Session session(spec_.job, platform_, limits_, case_);
    monitor_errors_ = session.monitor_errors();
    recorder_.emplace(session.compiled(), spec_.job.scenario == Scenario::reshape);
    soak(session, after_burst);
    session.process().lift_timeout();
    recorder_->fill(case_);
    follow_up(session);
  }

  // From 0 to 1.
  [[nodiscard]] double share_done() const {
    if (spec_.steps) return static_cast<double>(recorder_->steps()) / static_cast<double>(*spec_.steps);
    const double of_time = recorder_->seconds() / spec_.seconds;
    if (!spec_.may_run_on) return of_time;
    return std::max(std::min(of_time, static_cast<double>(recorder_->bursts()) / (kFewestLevels + 1)), of_time / 10);
  }

  // Memory is sampled after each burst, so bursts are short both in time and as a share of the run.
  [[nodiscard]] int next_burst(const Session& session) const {
    const int64_t done = recorder_->steps();
    const int steps = session.steps_for(kBurstSeconds, spec_.steps ? *spec_.steps / kSamplesInCountedRun : done / 4);
    return spec_.steps ? static_cast<int>(std::min<int64_t>(steps, *spec_.steps - done)) : steps;
  }

  void soak(Session& session, const AfterBurst& after_burst) {
    const NeighbourMeter neighbours(session.process().id());
    int64_t last_ns = monotonic_ns();
    double next_control = 0;
    double next_reading = 0;
    while (share_done() < 1 && !recorder_->non_finite()) {
      const bool with_control = recorder_->seconds() >= next_control;
      if (with_control) next_control = recorder_->seconds() + kControlSeconds;
      const Session::Measured measured = session.burst(next_burst(session), with_control);
      GpuReading reading;
      if (monitor_ && (recorder_->seconds() >= next_reading || recorder_->bursts() < kFewestLevels)) {
        next_reading = recorder_->seconds() + kGpuReadingSeconds;
        reading = monitor_->read(session.process().id());
      }
      // All the time since the last burst, so that our own part in it shows.
      const int64_t now = monotonic_ns();
      const double between = static_cast<double>(now - std::exchange(last_ns, now)) / 1e9 - measured.seconds;
      recorder_->add(measured.burst, measured.memory, reading, measured.seconds + std::min(between, 1.0));
      last_memory_ = measured.memory;
      if (after_burst) after_burst(recorder_->steps(), share_done(), measured.burst);
      checkpoints_.offer([&] {
        Case so_far = case_;
        recorder_->fill(so_far);
        put_checks(so_far, judge_leaks({so_far, so_far.series, headroom()}));
        return so_far;
      });
    }
    if (!platform_.is_gpu()) case_.neighbours = neighbours.busy_cores();
    session.note_phase("soaked", last_memory_);
  }

  // Whatever needs the aged worker, now that measuring it is over.
  void follow_up(Session& session) {
    const Reply score = session.ask({Ask::score});
    case_.accuracy = score.accuracy;
    soaked_.non_finite = score.non_finite;
    if (!recorder_->non_finite()) {
      if (needs_fresh_worker(case_) && platform_.description.is_exclusive) {
        aged_alone_ = time_alone(session);
      } else if (needs_fresh_worker(case_)) {
        soaked_.aged_over_fresh = time_against_fresh(session, spec_.job, platform_, {limits_.watchdog_seconds});
      }
      if (has_leak()) trace(session);
      case_.layers = session.ask({Ask::profile}).layers.value();
    }
    session.ask({Ask::close});
  }

  [[nodiscard]] bool has_leak() const {
    return std::ranges::contains(judge_leaks({case_, case_.series, headroom()}), Verdict::fail, &Check::verdict);
  }

  // For a leak that its worker did not survive.
  void trace_in_new_worker() {
    try {
      Case unused;
      Session session(spec_.job, platform_, {limits_.watchdog_seconds, std::nullopt, limits_.memory_bytes}, unused);
      session.burst(session.steps_for(0));
      trace(session);
    } catch (const WorkerFailure&) {
      soaked_.sites.clear();
    }
  }

  void trace(Session& session) {
    session.ask({Ask::start_tracing});
    const int64_t wanted = std::max<int64_t>(recorder_->steps() / 3, int64_t{4} * session.compiled().steps_in_unit);
    double seconds = 0;
    for (int64_t steps = 0, bursts = 0; steps < wanted && (seconds < kLongestTraceSeconds || bursts < 4); ++bursts) {
      const int count = session.steps_for(kBurstSeconds, wanted - steps);
      seconds += session.burst(count).seconds;
      steps += count;
    }
    soaked_.sites = session.ask({Ask::name_sites}).sites.value();
  }

  [[nodiscard]] Headroom headroom() const {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    int64_t host = available_memory();
    int64_t device = platform_.description.memory_bytes -
                     last_memory_.device.whole_device.value_or(last_memory_.device.allocated.value_or(0));
    if (const auto limit = limits_.memory_bytes) {
      if (!platform_.has_own_memory()) host = std::min(host, *limit - last_memory_.rss);
      device = std::min(device, *limit - last_memory_.device.allocated.value_or(0));
    }
    return {static_cast<double>(host), static_cast<double>(device),
            static_cast<double>(files.rlim_cur) - static_cast<double>(last_memory_.files)};
  }

  const CaseSpec& spec_;
  const Platform& platform_;
  const Limits& limits_;
  Checkpoints checkpoints_;
  Case case_;
  Soaked soaked_{case_};
  std::optional<GpuMonitor> monitor_;
  std::optional<Recorder> recorder_;
  MemorySample last_memory_;
  std::vector<double> aged_alone_;  // where a fresh worker has to wait until this one is gone
  std::vector<std::string> monitor_errors_;
};

}  // namespace

Case soak_case(const CaseSpec& spec, const Platform& platform, const Limits& limits, const AfterBurst& after_burst,
               const Checkpoints::Take& take_checkpoint) {
  return CaseRun(spec, platform, limits, take_checkpoint).run(after_burst);
}

std::vector<VerifiedLayer> verify_layers(const CaseSpec& spec, const Platform& platform, const Limits& limits) {
  constexpr int64_t kMultiplicationsPerTensor = 500'000;
  constexpr double kPatience = 20;
  Launcher launcher = platform.launcher;
  launcher.environment["TRAINSOAK_NO_CUPTI"] = "1";  // nothing reads this worker's memory
  WorkerProcess worker(launcher, {limits.watchdog_seconds});
  worker.ask(platform.open_request(), kPatience);
  std::vector<VerifiedLayer> verified;
  for (const auto& [number, layer] : distinct_layers(workload_of(spec.job))) {
    const std::string shape = shape_text(layer);
    Reply reply =
        worker.ask({.ask = Ask::verify, .count = kMultiplicationsPerTensor, .text = shape, .job = spec.job}, kPatience);
    StackRecord unused;
    note_files(reply, platform.stack, unused);
    verified.push_back({number, shape, std::move(reply.verification.value())});
  }
  return verified;
}

}  // namespace trainsoak
