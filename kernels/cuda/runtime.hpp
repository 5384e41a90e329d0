#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <string_view>

namespace trainsoak::cuda {

// Throws OutOfMemory or DeviceError, with the call's name and the library's message.
void check(cudaError_t status, std::string_view call);

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using GraphExecutable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
using Allocation = Owned<void*, cudaFree>;

Stream make_stream();
Event make_event();
Allocation allocate(int64_t bytes);
// Runs `work` once, and then captures it.
GraphExecutable record_graph(cudaStream_t stream, const std::function<void()>& work);
// Waits for `end`.
float milliseconds_between(const Event& start, const Event& end);

}  // namespace trainsoak::cuda
