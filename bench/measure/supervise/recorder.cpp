#include "bench/measure/supervise/recorder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/base/hash.hpp"
#include "bench/verdicts/statistics.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

constexpr double kBinsPerE = 1000;

}  // namespace

void Recorder::Histogram::add(double value) {
  ++counts_[static_cast<int>(std::lround(std::log(std::max(value, 1e-6)) * kBinsPerE))];
  ++total_;
}

std::optional<double> Recorder::Histogram::quantile(double share) const {
  int64_t seen = 0;
  for (const auto& [bin, count] : counts_) {
    seen += count;
    if (static_cast<double>(seen) >= share * static_cast<double>(total_)) return std::exp(bin / kBinsPerE);
  }
  return std::nullopt;
}

void Recorder::add(const Burst& burst, const MemorySample& memory, const GpuReading& gpu, double seconds) {
  const std::vector<double> times = unit_times(burst, averages_units_ ? compiled_.steps_in_unit : 1);
  // The first step is start-up, and is reported as that.
  for (const double time : std::span(times).subspan(bursts_ == 0 ? 1 : 0)) {
    step_ms_.add(time);
    max_step_ms_ = std::max(max_step_ms_.value_or(0), time);
  }
  if (burst.control_ms) control_ms_.add(*burst.control_ms);
  if (burst.exchange_ms) exchange_ms_.add(*burst.exchange_ms);
  add_reading(gpu, median(times));
  if (bursts_++ == 0) loss_.first = burst.first_loss;
  loss_.last = burst.mean_loss;
  loss_.non_finite = loss_.non_finite.value_or(0) + burst.non_finite_losses;
  loss_.overflows = loss_.overflows.value_or(0) + burst.overflows;
  steps_ += std::ssize(burst.step_ms);
  samples_ += burst.samples;
  flops_ += burst.flops;
  const double stepping = std::reduce(burst.step_ms.begin(), burst.step_ms.end()) / 1e3;
  stepping_seconds_ += stepping;
  seconds_ += bursts_ == 1 ? stepping : seconds;  // the rest of the first burst is start-up
  last_memory_ = memory;
  peak_mapped_ = std::max(peak_mapped_, memory.mapped_rss);
  if (gpu.process_bytes) {
    // In `refit` NVML is read once the model is gone.
    const int64_t freed = burst.device_with_model.value_or(memory.device).whole_device.value_or(0) -
                          memory.device.whole_device.value_or(0);
    peak_nvml_ = std::max(peak_nvml_.value_or(0), *gpu.process_bytes + std::max<int64_t>(freed, 0));
  }
  peak_counted_ = std::max(peak_counted_, memory.device.allocated_peak);
  if (!non_finite_) non_finite_ = burst.non_finite;
  check_replay(burst.checkpoints);

  Point point{steps_,           seconds_,        median(times),    std::ranges::max(burst.step_ms),
              burst.control_ms, burst.mean_loss, burst.exchange_ms};
  kHeapGauge.set(point, memory.heap);
  kRssGauge.set(point, memory.rss);
  kCountedGauge.set(point, memory.device.allocated);
  kNvmlGauge.set(point, gpu.process_bytes);
  kWholeDeviceGauge.set(point, memory.device.whole_device);
  kFilesGauge.set(point, memory.files);
  kThreadsGauge.set(point, memory.threads);
  point.min_clock_mhz = gpu.clock_mhz;
  point.max_temperature_c = gpu.temperature_c;
  point.max_power_watts = gpu.power_watts;
  point.throttle_reasons = gpu.throttle_reasons;
  series_.add(point);
}

void Recorder::add_reading(const GpuReading& gpu, double step_ms) {
  if (gpu.compute_processes) gpu_processes_.add(static_cast<double>(std::max<int64_t>(*gpu.compute_processes, 1)));
  if (gpu.is_alone) is_alone_ = is_alone_.value_or(true) && *gpu.is_alone;
  if (gpu.rated_clock_mhz) rated_mhz_ = gpu.rated_clock_mhz;
  if (gpu.clock_mhz) clock_mhz_.add(static_cast<double>(*gpu.clock_mhz));
  // In the first burst the clocks are still rising from idle.
  if (!gpu.throttle_reasons || bursts_ == 0) return;
  Readings& kind = (*gpu.throttle_reasons & kHarmfulThrottling) != 0 ? flagged_ : unflagged_;
  kind.step_ms.add(step_ms);
  if (gpu.clock_mhz) kind.clock_mhz.add(static_cast<double>(*gpu.clock_mhz));
}

void Recorder::check_replay(const std::vector<Checkpoint>& checkpoints) {
  if (checkpoints.empty()) return;
  if (++cycles_ == 1) first_cycle_ = checkpoints;
  for (size_t i = 0; i < checkpoints.size() && !replay_difference_; ++i) {
    const std::vector<int64_t>& expected = first_cycle_.at(i).hashes;
    const std::vector<int64_t>& found = checkpoints[i].hashes;
    const auto first = std::ranges::mismatch(expected, found).in1;
    if (first == expected.end()) continue;
    replay_difference_ = {cycles_, checkpoints[i].step, compiled_.state_tensors.at(first - expected.begin()),
                          std::inner_product(expected.begin(), expected.end(), found.begin(), int64_t{0}, std::plus(),
                                             std::not_equal_to())};
  }
}

void Recorder::fill(Soaked& soaked) const {
  if (non_finite_) soaked.non_finite = non_finite_;
  soaked.cycles = cycles_;
  soaked.replay_difference = replay_difference_;
}

void Recorder::fill(Case& soaked) const {
  if (bursts_ == 0) return;
  soaked.steps = steps_;
  soaked.seconds = seconds_;
  soaked.stepping_seconds = stepping_seconds_;
  soaked.series = series_.points();
  soaked.loss = loss_;
  if (!first_cycle_.empty())
    soaked.state_hash = std::format("{:016x}", hash_bytes(std::as_bytes(std::span(first_cycle_.back().hashes))));
  if (soaked.settings.precision != Precision::fp16) soaked.loss.overflows.reset();
  soaked.step_ms = step_ms_.quantile(0.5).value_or(*soaked.series.front().step_ms);
  soaked.step_tails = {std::min(step_ms_.quantile(0.9), max_step_ms_), std::min(step_ms_.quantile(0.99), max_step_ms_),
                       max_step_ms_};
  const double seconds_at_median = *soaked.step_ms / 1e3 * static_cast<double>(steps_);
  soaked.samples_per_s = static_cast<double>(samples_) / seconds_at_median;
  soaked.flops_per_s = flops_ / seconds_at_median;
  soaked.control_ms = control_ms_.quantile(0.5);
  soaked.exchange_ms = exchange_ms_.quantile(0.5);
  if (const auto processes = gpu_processes_.quantile(0.5)) soaked.neighbours = std::round(*processes) - 1;
  soaked.alone_on_gpu = is_alone_;
  if (const auto clock = clock_mhz_.quantile(0.5)) soaked.clock_mhz = std::llround(*clock);
  if (soaked.series.front().throttle_reasons)
    soaked.throttled = is_throttled(flagged_.medians(), unflagged_.medians(), rated_mhz_);
  soaked.memory.peak_rss_bytes = last_memory_.peak_rss;
  soaked.memory.mapped_rss_bytes = peak_mapped_;
  soaked.memory.peak_device_bytes = peak_device_bytes();
  if (peak_device_bytes())
    soaked.memory.device_source = std::string(peak_device_bytes() == peak_nvml_ ? "nvml" : backend_of(soaked).counter);
}

}  // namespace trainsoak
