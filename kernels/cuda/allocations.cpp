#include "kernels/cuda/allocations.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>

namespace trainsoak::cuda {
namespace {

struct Change {
  uint64_t key;
  size_t bytes;  // 0 for a release
};

template <class Struct>
Struct start_of(const void* longer) {
  Struct start{};
  std::memcpy(&start, longer, sizeof start);
  return start;
}

Change allocated(const void* parameters) {
  const auto call = start_of<cupti::Allocating>(parameters);
  return {*call.key, call.bytes};
}

Change allocated_pitched(const void* parameters) {
  const auto call = start_of<cupti::AllocatingPitched>(parameters);
  return {*call.key, *call.pitch * call.height};
}

Change freed(const void* parameters) { return {start_of<cupti::Freeing>(parameters).key, 0}; }

struct WatchedCall {
  uint32_t id;
  Change (*change)(const void*);
  bool has_handle = false;  // in place of an address
};

constexpr std::array<WatchedCall, 12> kWatchedCalls{{
    {cupti::kMemAlloc, allocated},
    {cupti::kMemAllocManaged, allocated},
    {cupti::kMemAllocAsync, allocated},
    {cupti::kMemAllocAsyncPerThread, allocated},
    {cupti::kMemAllocFromPool, allocated},
    {cupti::kMemAllocFromPoolPerThread, allocated},
    {cupti::kMemAllocPitch, allocated_pitched},
    {cupti::kMemCreate, allocated, true},
    {cupti::kMemFree, freed},
    {cupti::kMemFreeAsync, freed},
    {cupti::kMemFreeAsyncPerThread, freed},
    {cupti::kMemRelease, freed, true},
}};

void forward_call(void* counter, int /*domain*/, uint32_t call, const void* data) {
  static_cast<AllocationCounter*>(counter)->on_driver_call(call, data);
}

}  // namespace

// CUPTI is opened by name because many installations lack it, and training does not need it.
AllocationCounter::AllocationCounter(const std::string& file, std::atomic<int64_t>* mirror) : mirror_(mirror) {
  if (std::getenv("TRAINSOAK_NO_CUPTI") != nullptr) {
    why_unavailable_ = "turned off by TRAINSOAK_NO_CUPTI";
    return;
  }
  void* const library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) {
    why_unavailable_ = file + " was not found";
    return;
  }
  const auto subscribe = reinterpret_cast<cupti::Subscribe>(dlsym(library, "cuptiSubscribe"));
  const auto enable = reinterpret_cast<cupti::EnableCallback>(dlsym(library, "cuptiEnableCallback"));
  void* subscriber = nullptr;
  int status = subscribe(&subscriber, forward_call, this);
  const char* const call_name = status != 0 ? "cuptiSubscribe" : "cuptiEnableCallback";
  // Releases first: if a later call fails, nothing is counted that would never be taken off again.
  for (const WatchedCall& call : std::views::reverse(kWatchedCalls)) {
    if (status == 0) status = enable(1, subscriber, cupti::kDriverDomain, call.id);
  }
  if (status == 0) return;
  has_failed_ = !std::ranges::contains(cupti::kRefusals, status);
  why_unavailable_ = has_failed_
                         ? call_name + (" failed with status " + std::to_string(status))
                         : "CUPTI refused with status " + std::to_string(status) + ", as it does under a profiler";
}

void AllocationCounter::on_driver_call(uint32_t call, const void* report) {
  const auto data = start_of<cupti::CallbackData>(report);
  const auto* const watched = std::ranges::find(kWatchedCalls, call, &WatchedCall::id);
  if (watched == kWatchedCalls.end() || data.site != cupti::kOnExit || *data.status != 0) return;
  const Change change = watched->change(data.parameters);
  account(watched->has_handle ? ~change.key : change.key, change.bytes);
}

void AllocationCounter::account(uint64_t key, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (const auto old = live_.extract(key)) bytes_ -= old.mapped();
  if (bytes > 0) bytes_ += live_[key] = static_cast<int64_t>(bytes);
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  if (mirror_ != nullptr) *mirror_ = bytes_;
  if (observer_ != nullptr) observer_(key, static_cast<int64_t>(bytes), nullptr);
}

DeviceMemory AllocationCounter::read() {
  const std::scoped_lock lock(mutex_);
  // Having never seen our own arena, the callbacks would prove nothing by staying flat.
  if (peak_bytes_ == 0) return {};
  return {.allocated = bytes_, .allocated_peak = peak_bytes_};
}

void AllocationCounter::observe(AllocationObserver observer) {
  const std::scoped_lock lock(mutex_);
  observer_ = observer;
}

}  // namespace trainsoak::cuda
