#include "kernels/opencl/allocations.hpp"

#include <CL/cl.h>
#include <dlfcn.h>

#include <atomic>
#include <bit>

namespace trainsoak::opencl {
namespace {

std::atomic<int64_t> held_bytes;
std::atomic<int64_t> peak_bytes;
std::atomic<AllocationObserver> buffer_observer;

void tell(cl_mem buffer, int64_t bytes) {
  if (const AllocationObserver observer = buffer_observer) observer(std::bit_cast<uint64_t>(buffer), bytes);
}

// The driver calls this once the last reference is gone, and the last command that uses the buffer has ended.
void CL_CALLBACK forget(cl_mem buffer, void* size) {
  held_bytes -= std::bit_cast<int64_t>(size);
  tell(buffer, 0);
}

cl_mem counted(cl_mem buffer, size_t size) {
  if (buffer == nullptr) return buffer;
  // One whose release could not be heard of stays counted, and so is not passed over in silence.
  clSetMemObjectDestructorCallback(buffer, forget, std::bit_cast<void*>(size));
  const int64_t now = held_bytes += static_cast<int64_t>(size);
  for (int64_t peak = peak_bytes; peak < now && !peak_bytes.compare_exchange_weak(peak, now);) continue;
  tell(buffer, static_cast<int64_t>(size));
  return buffer;
}

}  // namespace

DeviceMemory held_buffers() { return {held_bytes, peak_bytes}; }

void observe_buffers(AllocationObserver observer) { buffer_observer = observer; }

}  // namespace trainsoak::opencl

// NOLINTBEGIN(readability-identifier-naming): Khronos's names
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host_ptr, cl_int* errcode_ret) {
  static const auto next = reinterpret_cast<decltype(&clCreateBuffer)>(dlsym(RTLD_NEXT, "clCreateBuffer"));
  return trainsoak::opencl::counted(next(context, flags, size, host_ptr, errcode_ret), size);
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                    size_t size, void* host_ptr, cl_int* errcode_ret) {
  static const auto next =
      reinterpret_cast<decltype(&clCreateBufferWithProperties)>(dlsym(RTLD_NEXT, "clCreateBufferWithProperties"));
  return trainsoak::opencl::counted(next(context, properties, flags, size, host_ptr, errcode_ret), size);
}
// NOLINTEND(readability-identifier-naming)
