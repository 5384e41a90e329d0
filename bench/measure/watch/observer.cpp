#include "bench/measure/watch/observer.hpp"

#include <algorithm>
#include <ranges>

#include "bench/probes/host.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

constexpr double kLookSeconds = 1;
constexpr double kGpuSeconds = 0.2;
// Start-up goes on for as long as code keeps being paged in, but a mapped data set must not pass for that.
constexpr double kQuietSeconds = 1;
constexpr double kLongestLoading = 10;
constexpr int64_t kLoadingBytes = 256 << 10;
constexpr int64_t kLoadingModules = 10;

void add_to(Point& total, const Point& part) {
  for (const Gauge& gauge : kGauges) {
    if (part.*gauge.low) gauge.set(total, (total.*gauge.low).value_or(0) + *(part.*gauge.low));
  }
}

}  // namespace

// What is slow to read, or slow to change.
void Observer::look_around(const Members& members, double seconds) {
  next_look_seconds_ = seconds + kLookSeconds;
  std::erase_if(histories_,
                [&](const auto& each) { return !members.contains(each.first) && !has_lasted(each.second); });
  if (probes_ != nullptr) probes_->sweep([&](pid_t id) { return histories_.contains(id); });
  headroom_.host_bytes = static_cast<double>(available_memory());
  const auto& [id, most_files] =
      *std::ranges::max_element(members, {}, [](const auto& each) { return each.second.memory.files; });
  if (const auto limit = read_number(std::format("/proc/{}/limits", id), "Max open files"))
    headroom_.files = static_cast<double>(*limit - most_files.memory.files);
  for (const pid_t member : std::views::keys(members)) {
    History& history = histories_[member];
    const bool may_load_cuda = gpus_.is_available() && !uses_cuda_;
    if (!may_load_cuda && (!history.has_probe || history.last_seconds > history.first_seconds + 2 * kLookSeconds))
      continue;
    const std::string maps = read_small_file(std::format("/proc/{}/maps", member));
    uses_cuda_ |= may_load_cuda && maps.contains("/libcuda.so");
    for (const char* allocator : {"jemalloc", "tcmalloc", "mimalloc"}) {
      if (history.has_probe && maps.contains(std::string("/lib") + allocator)) own_allocator_ = allocator;
    }
  }
}

void Observer::read_gpus(const Members& members, Point& total) {
  next_gpu_seconds_ = seconds_ + kGpuSeconds;
  const GpuUsage::Reading reading = gpus_.read([&](pid_t id) { return members.contains(id); });
  gpu_bytes_ = reading.process_bytes;
  uses_cuda_ |= !gpu_bytes_.empty();
  if (!uses_cuda_) return;
  kWholeDeviceGauge.set(total, reading.used_bytes);
  if (reading.free_bytes) headroom_.device_bytes = static_cast<double>(*reading.free_bytes);
  // Which of the program's processes have a context cannot be seen, so only one listed process is surely its own.
  if (!reading.processes.empty())
    is_alone_on_gpu_ =
        is_alone_on_gpu_.value_or(gpus_.was_idle()) && reading.lists_everyone && reading.processes.size() == 1;
}

void Observer::read_ledger(pid_t id, History& history, Point& own) {
  if (const uint64_t number = probes_->program_number(id); std::exchange(history.program_number, number) != number)
    history.sites = probes_->new_site_history(id);
  history.sites->sample(seconds_);
  const SiteHistory::Reading reading = history.sites->read();
  kRssGauge.set(own, std::max<int64_t>(*own.rss_low - reading.own_bytes, 0));
  kHeapGauge.set(own, *own.heap_low + reading.python_object_bytes);
  kTensorsGauge.set(own, reading.tensor_bytes);
  if (!python_version_ && !reading.python_version.empty()) python_version_ = reading.python_version;
  if (reading.python_modules < history.modules + kLoadingModules) return;
  // A forked child's first count is its parent's.
  if (history.modules > 0 || !history.is_forked) history.import_seconds.push_back(seconds_);
  history.modules = reading.python_modules;
}

bool Observer::sample(double seconds) {
  const int64_t ticks_before = tree_.ticks();
  const Members& members = tree_.sample();
  if (members.empty()) return false;
  seconds_ = seconds;
  longest_idle_seconds_ = std::max(longest_idle_seconds_, seconds - last_busy_seconds_);
  if (tree_.ticks() > ticks_before) last_busy_seconds_ = seconds;
  Point total{.seconds = seconds};
  gpu_bytes_.clear();
  if (gpus_.is_available() && seconds >= next_gpu_seconds_) read_gpus(members, total);
  int64_t mapped = 0;
  for (const auto& [id, member] : members) {
    Point own{.seconds = seconds};
    kRssGauge.set(own, member.held_bytes());
    if (member.memory.files > 0) kFilesGauge.set(own, member.memory.files);  // another user's cannot be listed
    kThreadsGauge.set(own, member.memory.threads);
    if (gpu_bytes_.contains(id)) kNvmlGauge.set(own, gpu_bytes_[id]);
    if (probes_ != nullptr) {
      kHeapGauge.set(own, probes_->heap_bytes(id, member.status.stack_start));
      kCountedGauge.set(own, probes_->device_bytes(id));
    }
    History& history = histories_.try_emplace(id, History{.first_seconds = seconds}).first->second;
    history.name = member.status.name;
    history.is_forked = member.status.is_forked;
    history.last_seconds = seconds;
    history.has_probe = own.heap_low.has_value();
    if (history.has_probe) read_ledger(id, history, own);
    history.series.add(own);
    add_to(total, own);
    mapped = std::max(mapped, member.memory.mapped_rss);
    peak_rss_ = std::max(peak_rss_, member.memory.peak_rss);
  }
  total_.add(total);
  population_.add({.seconds = seconds, .threads_low = std::ssize(members)});
  peak_mapped_ = std::max(peak_mapped_, mapped);
  peak_rss_ = std::max(peak_rss_, *total.rss_low + mapped);
  if (mapped > mapped_when_loaded_ + kLoadingBytes &&
      seconds < std::min(loaded_seconds_ + kQuietSeconds, kLongestLoading)) {
    loaded_seconds_ = seconds;
    mapped_when_loaded_ = mapped;
  }
  if (seconds >= next_look_seconds_) look_around(members, seconds);
  return true;
}

bool Observer::has_lasted(const History& history) const {
  return history.last_seconds - history.first_seconds > seconds_ / 8;
}

std::vector<Survivor> Observer::survivors(const Point& from, const Point& to, Resource resource) const {
  std::vector<Survivor> all;
  for (const auto& [id, history] : histories_) {
    if (!history.sites || !has_lasted(history)) continue;
    const double seconds = *to.seconds - std::max(*from.seconds, history.first_seconds);
    for (Survivor& each : history.sites->survivors(*from.seconds, *to.seconds, held_in(resource), symbolizer_))
      all.emplace_back(std::move(each)).amount *= seconds;
  }
  return all;
}

Recording Observer::recording() const {
  Recording recording{.points = total_.points(),
                      .loaded_seconds = probes_ != nullptr ? loaded_seconds_ : 0,
                      .last_busy_seconds = last_busy_seconds_,
                      .longest_idle_seconds = longest_idle_seconds_,
                      .headroom = headroom_,
                      .coverage = {.own_allocator = own_allocator_},
                      .population = population_.points()};
  for (const auto& [id, history] : histories_) {
    if (!has_lasted(history)) continue;
    recording.processes.push_back(
        {std::format("{} (process {}{})", history.name, id, history.is_forked ? ", a forked worker" : ""),
         history.series.points()});
    if (!history.has_probe && !history.is_forked) recording.coverage.unprobed.insert(history.name);
    if (history.sites) recording.survivors = std::bind_front(&Observer::survivors, this);
    // Workers that come and go import all through a run.
    if (history.last_seconds - history.first_seconds > seconds_ / 2)
      recording.import_seconds.append_range(history.import_seconds);
  }
  std::ranges::sort(recording.import_seconds);
  return recording;
}

std::vector<pid_t> Observer::living() const {
  std::vector<pid_t> ids;
  for (const auto& [id, history] : histories_) {
    if (history.last_seconds == seconds_) ids.push_back(id);
  }
  return ids;
}

void Observer::fill(Case& watched) const {
  if (total_.points().empty()) return;
  watched.memory.peak_rss_bytes = peak_rss_;
  if (peak_mapped_ > 0) watched.memory.mapped_rss_bytes = peak_mapped_;
  if (python_version_) watched.stack.libraries["python"] = *python_version_;
  if (!uses_cuda_ && !kCountedGauge.is_in(total_.points()) && !kTensorsGauge.is_in(total_.points())) return;
  watched.settings.backend = watched.device = "cuda";
  watched.hardware.model += " with " + gpus_.models();
  watched.stack.driver = gpus_.driver();
  watched.neighbours = is_alone_on_gpu_ == true ? std::optional(0.0) : std::nullopt;
  if (is_alone_on_gpu_ == true) watched.alone_on_gpu = true;
  if (is_gpu_simulated()) watched.hardware.simulated = true;
  for (const auto& [gauge, source] :
       {std::pair{kNvmlGauge, "nvml"}, {kCountedGauge, "cupti"}, {kWholeDeviceGauge, "whole_device"}}) {
    const std::optional<int64_t> peak = std::ranges::max(total_.points(), {}, gauge.high).*gauge.high;
    // With others on the GPU, its total is no figure to hold the next run to.
    if (!(peak > 0) || (gauge == kWholeDeviceGauge && is_alone_on_gpu_ != true)) continue;
    watched.memory.peak_device_bytes = peak;
    watched.memory.device_source = source;
    break;
  }
}

}  // namespace trainsoak
