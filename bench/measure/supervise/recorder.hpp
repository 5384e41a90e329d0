#pragma once

#include "bench/records/series.hpp"
#include "bench/verdicts/soak_checks.hpp"

namespace trainsoak {

// Boils a worker's bursts down to a case's figures, in memory that does not grow with the run.
class Recorder {
 public:
  explicit Recorder(Compiled compiled, bool averages_units)
      : compiled_(std::move(compiled)), averages_units_(averages_units) {}

  void add(const Burst& burst, const MemorySample& memory, const GpuReading& gpu, double seconds);
  void fill(Case& soaked) const;

  [[nodiscard]] int64_t steps() const { return steps_; }
  [[nodiscard]] int64_t bursts() const { return bursts_; }
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] std::optional<int64_t> peak_device_bytes() const { return peak_nvml_ ? peak_nvml_ : peak_counted_; }
  // Adds what the checks need beyond the case.
  void fill(Soaked& soaked) const;
  [[nodiscard]] const std::optional<NonFiniteReport>& non_finite() const { return non_finite_; }

 private:
  // Counts in bins a thousandth wide on a logarithmic scale.
  class Histogram {
   public:
    void add(double value);
    [[nodiscard]] std::optional<double> quantile(double share) const;
    [[nodiscard]] int64_t count() const { return total_; }

   private:
    std::map<int, int64_t> counts_;
    int64_t total_ = 0;
  };

  struct Readings {
    Histogram step_ms;
    Histogram clock_mhz;

    [[nodiscard]] ClockReadings medians() const {
      return {step_ms.count(), step_ms.quantile(0.5), clock_mhz.quantile(0.5)};
    }
  };

  void add_reading(const GpuReading& gpu, double step_ms);
  void check_replay(const std::vector<Checkpoint>& checkpoints);

  Compiled compiled_;
  bool averages_units_;  // steps of different shapes have no meaningful median
  Histogram step_ms_;
  Histogram control_ms_;
  Histogram exchange_ms_;
  Histogram gpu_processes_;
  Histogram clock_mhz_;
  Readings flagged_;  // for harmful throttling
  Readings unflagged_;
  std::optional<int64_t> rated_mhz_;
  std::optional<bool> is_alone_;
  std::optional<double> max_step_ms_;
  int64_t steps_ = 0;
  int64_t bursts_ = 0;
  int64_t samples_ = 0;
  double flops_ = 0;
  double seconds_ = 0;
  double stepping_seconds_ = 0;
  LossRecord loss_;
  MemorySample last_memory_;
  int64_t peak_mapped_ = 0;
  std::optional<int64_t> peak_nvml_;
  std::optional<int64_t> peak_counted_;
  std::optional<NonFiniteReport> non_finite_;
  std::vector<Checkpoint> first_cycle_;
  int64_t cycles_ = 0;
  std::optional<ReplayDifference> replay_difference_;
  Series series_;
};

}  // namespace trainsoak
