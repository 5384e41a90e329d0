#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/records.hpp"

namespace trainsoak::cuda {

// Times the plans on scratch operands of the given sizes, and gives the index of the fastest that ran.
size_t fastest_plan(std::span<const Plan> plans, std::array<int64_t, 4> operand_bytes, cudaStream_t stream);

}  // namespace trainsoak::cuda
