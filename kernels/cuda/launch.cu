#include "kernels/cuda/launch.hpp"
#include "kernels/fused/kernel.hpp"
#include "kernels/gpu/blocks.hpp"

#define TRAINSOAK_QUOTE(text) #text
#define TRAINSOAK_NVCC(major, minor) "nvcc " TRAINSOAK_QUOTE(major) "." TRAINSOAK_QUOTE(minor)

namespace trainsoak::cuda {
namespace {

using namespace gpu;

struct DeviceWarp {
  int lane;

  template <class Phase>
  TRAINSOAK_KERNEL void each(Phase phase) const {
    phase(lane);
  }

  template <class Value, class Join>
  TRAINSOAK_KERNEL Pack<1> fold(Value value, Join join) const {
    Pack<1> total = value(lane);
    TRAINSOAK_UNROLL
    for (int apart = kWarpThreads / 2; apart > 0; apart /= 2)
      total = join(total, Pack<1>(__shfl_xor_sync(~0U, total.first(), apart)));
    __syncwarp();  // a shuffle does not order memory, and a row may be written over next
    return total;
  }
};

template <bool Shares>
struct DeviceBlock {
  int index;
  float* shared;

  template <class Phase>
  TRAINSOAK_KERNEL void each(Phase phase) const {
    phase(static_cast<int>(threadIdx.x));
    if constexpr (Shares) __syncthreads();
  }

  template <class Phase>
  TRAINSOAK_KERNEL void each_warp(Phase phase) const {
    phase(static_cast<int>(threadIdx.x / kWarpThreads), DeviceWarp{static_cast<int>(threadIdx.x % kWarpThreads)});
  }

  TRAINSOAK_KERNEL bool arrives_last(uint32_t& count, uint32_t of) const {
    bool is_last = false;
    if (threadIdx.x == 0) {
      __threadfence();
      is_last = atomicInc(&count, of - 1) == of - 1;  // which leaves 0
      __threadfence();
    }
    return __syncthreads_or(is_last) != 0;
  }
};

// __grid_constant__ lets threads index into the arguments without each making its own copy.
template <class Body>
__global__ void __launch_bounds__(kBlockThreads, Strip<Body> ? 2 : 0)
    run(const __grid_constant__ Body body, const __grid_constant__ LayoutOf<Body> layout) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  DeviceBlock<Reduction<Body>> block{static_cast<int>(blockIdx.x), nullptr};
  if constexpr (Reduction<Body>) {
    __shared__ __align__(32) float shared[kSharedFloats];
    block.shared = shared;
  }
  run_block(body, layout, block);
}

template <class Body>
cudaError_t launch_body(const void* arguments, Queueing queueing) {
  static_assert(std::is_trivially_copyable_v<Body> && std::is_standard_layout_v<Body>);
  const Body& body = *static_cast<const Body*>(arguments);
  const auto layout = layout_of(body);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration{.gridDim = static_cast<unsigned>(layout.blocks()),
                                         .blockDim = kBlockThreads,
                                         .stream = queueing.stream,
                                         .attrs = &early,
                                         .numAttrs = queueing.starts_early ? 1U : 0U};
  return cudaLaunchKernelEx(&configuration, run<Body>, body, layout);
}

template <class... Bodies>
constexpr auto launchers(const std::variant<Bodies...>* /*kernel*/) {
  return std::array{&launch_body<Bodies>...};
}

}  // namespace

cudaError_t launch(size_t kind, const void* body, Queueing queueing) {
  return launchers(static_cast<const Kernel*>(nullptr))[kind](body, queueing);
}

const char* kernel_compiler() { return TRAINSOAK_NVCC(__CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__); }

}  // namespace trainsoak::cuda
