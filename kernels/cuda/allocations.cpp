#include "kernels/cuda/allocations.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace trainsoak::cuda {
namespace {

struct Change {
  uint64_t key;
  size_t bytes;  // 0 for a release
};

template <class Parameters>
Change allocated(const void* parameters) {
  const auto& call = *static_cast<const Parameters*>(parameters);
  return {*call.dptr, call.bytesize};
}

template <class Parameters>
Change freed(const void* parameters) {
  return {static_cast<const Parameters*>(parameters)->dptr, 0};
}

Change allocated_pitched(const void* parameters) {
  const auto& call = *static_cast<const cuMemAllocPitch_v2_params*>(parameters);
  return {*call.dptr, *call.pPitch * call.Height};
}

// Handles are inverted to keep them apart from addresses.
Change created(const void* parameters) {
  const auto& call = *static_cast<const cuMemCreate_params*>(parameters);
  return {~*call.handle, call.size};
}

Change released(const void* parameters) { return {~static_cast<const cuMemRelease_params*>(parameters)->handle, 0}; }

struct WatchedCall {
  CUpti_CallbackId id;
  Change (*change)(const void*);
};

constexpr std::array<WatchedCall, 12> kWatchedCalls{{
    {CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, allocated<cuMemAlloc_v2_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged, allocated<cuMemAllocManaged_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync, allocated<cuMemAllocAsync_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz, allocated<cuMemAllocAsync_ptsz_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync, allocated<cuMemAllocFromPoolAsync_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz, allocated<cuMemAllocFromPoolAsync_ptsz_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2, allocated_pitched},
    {CUPTI_DRIVER_TRACE_CBID_cuMemCreate, created},
    {CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, freed<cuMemFree_v2_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync, freed<cuMemFreeAsync_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz, freed<cuMemFreeAsync_ptsz_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuMemRelease, released},
}};

void CUPTIAPI forward_call(void* counter, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId call, const void* data) {
  static_cast<AllocationCounter*>(counter)->on_driver_call(call, *static_cast<const CUpti_CallbackData*>(data));
}

}  // namespace

// CUPTI is opened by name because many installations lack it, and training does not need it.
AllocationCounter::AllocationCounter() {
  const std::string file = fmt::format("libcupti.so.{}", CUDA_VERSION / 1000);
  void* const library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) {
    why_unavailable_ = file + " was not found";
    return;
  }
  const auto subscribe = reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(library, "cuptiSubscribe"));
  const auto enable = reinterpret_cast<decltype(&cuptiEnableCallback)>(dlsym(library, "cuptiEnableCallback"));
  unsubscribe_ = reinterpret_cast<decltype(&cuptiUnsubscribe)>(dlsym(library, "cuptiUnsubscribe"));
  CUptiResult status = subscribe(&subscriber_, forward_call, this);
  if (status != CUPTI_SUCCESS) subscriber_ = nullptr;
  for (const WatchedCall& call : kWatchedCalls) {
    if (status == CUPTI_SUCCESS) status = enable(1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, call.id);
  }
  if (status != CUPTI_SUCCESS) {
    why_unavailable_ =
        fmt::format("CUPTI refused with error {}, as it does under a profiler", static_cast<int>(status));
  }
}

AllocationCounter::~AllocationCounter() {
  if (subscriber_ != nullptr) unsubscribe_(subscriber_);
}

void AllocationCounter::on_driver_call(CUpti_CallbackId call, const CUpti_CallbackData& data) {
  const auto* const watched = std::ranges::find(kWatchedCalls, call, &WatchedCall::id);
  if (watched == kWatchedCalls.end() || data.callbackSite != CUPTI_API_EXIT) return;
  if (*static_cast<const CUresult*>(data.functionReturnValue) != CUDA_SUCCESS) return;
  const Change change = watched->change(data.functionParams);
  account(change.key, change.bytes);
}

void AllocationCounter::account(uint64_t key, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (const auto old = live_.extract(key)) bytes_ -= old.mapped();
  if (bytes > 0) bytes_ += live_[key] = static_cast<int64_t>(bytes);
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  if (observer_ != nullptr) observer_(key, static_cast<int64_t>(bytes));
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
