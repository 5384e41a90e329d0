#include "library/call_soak.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "bench/base/clock.hpp"
#include "bench/probes/guest/sampler.hpp"
#include "bench/probes/process.hpp"
#include "kernels/text.hpp"
#include "library/heap.hpp"

namespace trainsoak {
namespace {

constexpr double kBurstSeconds = 0.02;
constexpr int64_t kSamplesInCountedRun = 64;
constexpr double kShareBeforeTracing = 0.75;

// Such as a data loader's workers.
void add_descendants(pid_t parent, MemorySample& total) {
  std::error_code gone;
  for (const auto& thread : std::filesystem::directory_iterator(std::format("/proc/{}/task", parent), gone)) {
    std::istringstream children(read_small_file(thread.path() / "children"));
    for (pid_t child = 0; children >> child;) {
      const MemorySample own = sample_process(child);
      total.rss += own.rss - own.mapped_rss + own.swapped;
      total.files += own.files;
      total.threads += own.threads;
      add_descendants(child, total);
    }
  }
}

}  // namespace

CallSoak::CallSoak(Callee callee, int64_t planned_steps)
    : callee_(std::move(callee)), planned_steps_(planned_steps), case_(foreign_case(callee_.name, kCalled)) {}

bool CallSoak::run_until(const std::function<bool()>& is_done) {
  while (steps_ == 0 || !is_done()) {
    const int64_t burst = next_burst();
    const int64_t start = monotonic_ns();
    bool goes_on = true;
    set_own_work(false);
    for (int64_t i = 0; i < burst && goes_on; ++i) goes_on = callee_.step(callee_.context) != 0;
    set_own_work(true);
    if (!goes_on) return false;
    sample(burst, static_cast<double>(std::max<int64_t>(monotonic_ns() - start, 1)) / 1e9);
  }
  return true;
}

bool CallSoak::run_for(double seconds) {
  const auto has_done = [&](double share) {
    if (planned_steps_ > 0) return static_cast<double>(steps_) >= share * static_cast<double>(planned_steps_);
    return !(seconds_ < share * seconds * (std::ssize(points()) > kFewestLevels ? 1 : kLongestStretch));
  };
  if (!run_until([&] { return has_done(kShareBeforeTracing); })) return false;
  if (leak_verdict() != Verdict::pass && (std::ssize(points()) > kFewestLevels)) start_tracing();
  const int64_t fewest = is_tracing() && planned_steps_ == 0 ? steps_ + kFewestTracedSteps : 0;
  return run_until([&] { return has_done(1) && steps_ >= fewest; });
}

int64_t CallSoak::next_burst() const {
  if (steps_ == 0) return 1;
  // A soak of Python may be judged at any moment, and must then have samples enough.
  const int64_t most = planned_steps_ > 0 ? std::min(planned_steps_ / kSamplesInCountedRun, planned_steps_ - steps_)
                                          : steps_ / (callee_.is_python ? kSamplesInCountedRun / 2 : 4);
  return std::max<int64_t>(std::min(static_cast<int64_t>(kBurstSeconds * 1e3 / step_ms_), most), 1);
}

void CallSoak::sample(int64_t steps, double seconds) {
  const Unsampled own_work;
  step_ms_ = 1e3 * seconds / static_cast<double>(steps);
  Point point{steps_ += steps, seconds_ += seconds};
  // Tracing slows a step.
  if (!is_tracing()) point.step_ms = point.max_step_ms = step_ms_;
  callee_.read(point, tracing_);
  memory_ = sample_process(getpid());
  const int64_t ledger_bytes = is_tracing() ? tracing_.history().read().own_bytes : 0;
  MemorySample tree = memory_;
  add_descendants(getpid(), tree);
  kRssGauge.set(point, tree.rss - tree.mapped_rss + tree.swapped - ledger_bytes);
  kFilesGauge.set(point, tree.files);
  kThreadsGauge.set(point, tree.threads);
  if (GpuUsage::Reading gpu = gpus_.read([](pid_t id) { return id == getpid(); }); !gpu.process_bytes.empty()) {
    kNvmlGauge.set(point, gpu.process_bytes[getpid()]);
    case_.memory.peak_device_bytes = std::max(case_.memory.peak_device_bytes, point.device_process_high);
    case_.memory.device_source = "nvml";
    if (is_gpu_simulated()) case_.hardware.simulated = true;
    if (gpu.free_bytes) headroom_.device_bytes = static_cast<double>(*gpu.free_bytes);
  }
  if (point.device_process_low || point.tensors_low) case_.settings.backend = case_.device = "cuda";
  series_.add(point);
  if (is_tracing()) tracing_.history().sample(static_cast<double>(steps_));
}

void CallSoak::start_tracing() {
  first_traced_step_ = steps_;
  tracing_.start(callee_.is_python && callee_.counts_heap);
  const Unsampled own_work;
  Point unused;
  callee_.read(unused, tracing_);
}

Case CallSoak::judged(const FindSurvivors& survivors) {
  const Unsampled own_work;
  Case called = case_;
  called.neighbours = neighbours_.busy_cores();
  called.series = points();
  called.steps = steps_;
  called.seconds = seconds_;
  called.memory.peak_rss_bytes = memory_.peak_rss;
  called.memory.mapped_rss_bytes = memory_.mapped_rss;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  headroom_.host_bytes = static_cast<double>(available_memory());
  headroom_.files = static_cast<double>(files.rlim_cur) - static_cast<double>(memory_.files);
  judge_called({headroom_,
                {callee_.counts_heap ? Coverage::Heap::counted : Coverage::Heap::other_allocator},
                survivors,
                callee_.is_python},
               called);
  return called;
}

Verdict CallSoak::leak_verdict() {
  Verdict worst = Verdict::skipped;
  for (const Check& check : judged(nullptr).checks) {
    if (check.name != kDecay) worst = std::max(worst, check.verdict);
  }
  return worst;
}

Result CallSoak::result() {
  Symbolizer symbolizer(Symbolizer::Of::this_process);
  const auto survivors = [&](const Point& from, const Point& to, Resource resource) {
    std::vector<Survivor> found = tracing_.history().survivors(
        static_cast<double>(first_traced_step_), static_cast<double>(steps_), held_in(resource), symbolizer);
    for (Survivor& each : found) each.amount *= static_cast<double>(*to.step - *from.step);
    return found;
  };
  result_.cases = {judged(is_tracing() ? FindSurvivors(survivors) : nullptr)};
  result_.complete = true;
  settle(result_);
  return result_;
}

}  // namespace trainsoak
