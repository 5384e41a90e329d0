#pragma once

#include "kernels/cuda/threads.hpp"
#include "kernels/fused/kernel.hpp"

namespace trainsoak::testing {

using AnyLayout = std::variant<cuda::CellLayout, cuda::StripLayout, cuda::WarpLayout>;

// Runs the blocks of a launch, and their threads, in another order each time, so that a test of equal bits also tests
// that the order does not matter.
void run_on_host(const Kernel& kernel, const AnyLayout& layout, int64_t blocks);

}  // namespace trainsoak::testing
