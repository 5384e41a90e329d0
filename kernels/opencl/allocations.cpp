#include "kernels/opencl/allocations.hpp"

#include <CL/cl.h>
#include <dlfcn.h>

#include <bit>
#include <memory_resource>
#include <mutex>
#include <unordered_map>

namespace trainsoak::opencl {
namespace {

// By their references, since a destructor callback makes Intel's driver wait for the device at each release.
class Buffers {
 public:
  cl_mem add(cl_mem buffer, size_t size, const void* caller) {
    if (buffer == nullptr) return buffer;
    const std::scoped_lock lock(mutex_);
    const auto bytes = static_cast<int64_t>(size);
    live_[buffer] = {bytes, 1};
    peak_bytes_ = std::max(peak_bytes_, bytes_ += bytes);
    if (observer_ != nullptr) observer_(std::bit_cast<uint64_t>(buffer), bytes, caller);
    return buffer;
  }

  void refer(cl_mem buffer, int change) {
    const std::scoped_lock lock(mutex_);
    const auto found = live_.find(buffer);
    if (found == live_.end()) return;  // a sub-buffer, or an image
    found->second.references += change;
    if (found->second.references > 0) return;
    bytes_ -= found->second.bytes;
    live_.erase(found);
    if (observer_ != nullptr) observer_(std::bit_cast<uint64_t>(buffer), 0, nullptr);
  }

  DeviceMemory read() {
    const std::scoped_lock lock(mutex_);
    return {bytes_, peak_bytes_};
  }

  void observe(AllocationObserver observer) {
    const std::scoped_lock lock(mutex_);
    observer_ = observer;
  }

 private:
  struct Live {
    int64_t bytes;
    int references;
  };

  std::mutex mutex_;
  std::pmr::unsynchronized_pool_resource nodes_;  // CLBlast makes buffers within a step, in which we allocate nothing
  std::pmr::unordered_map<cl_mem, Live> live_{&nodes_};
  int64_t bytes_ = 0;
  int64_t peak_bytes_ = 0;
  AllocationObserver observer_ = nullptr;
};

// Never destroyed: a library may release its buffers while the process exits.
Buffers& buffers() {
  static auto* const instance = new Buffers;
  return *instance;
}

template <auto Function>
auto loaders(const char* name) {
  static const auto next = reinterpret_cast<decltype(Function)>(dlsym(RTLD_NEXT, name));
  return next;
}

}  // namespace

DeviceMemory held_buffers() { return buffers().read(); }

void observe_buffers(AllocationObserver observer) { buffers().observe(observer); }

// NOLINTBEGIN(readability-identifier-naming): Khronos's names
extern "C" cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host_ptr,
                                 cl_int* errcode_ret) {
  return buffers().add(loaders<::clCreateBuffer>(__func__)(context, flags, size, host_ptr, errcode_ret), size,
                       __builtin_return_address(0));
}

extern "C" cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties* properties,
                                               cl_mem_flags flags, size_t size, void* host_ptr, cl_int* errcode_ret) {
  return buffers().add(
      loaders<::clCreateBufferWithProperties>(__func__)(context, properties, flags, size, host_ptr, errcode_ret), size,
      __builtin_return_address(0));
}

extern "C" cl_int clRetainMemObject(cl_mem memobj) {
  buffers().refer(memobj, 1);
  return loaders<::clRetainMemObject>(__func__)(memobj);
}

extern "C" cl_int clReleaseMemObject(cl_mem memobj) {
  buffers().refer(memobj, -1);
  return loaders<::clReleaseMemObject>(__func__)(memobj);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace trainsoak::opencl
