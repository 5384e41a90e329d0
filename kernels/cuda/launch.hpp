#pragma once

#include <cuda_runtime_api.h>

#include "kernels/fused/kernel.hpp"

namespace trainsoak::cuda {

// Does not wait.
cudaError_t launch(const Kernel& kernel, cudaStream_t stream);
const char* kernel_compiler();

}  // namespace trainsoak::cuda
