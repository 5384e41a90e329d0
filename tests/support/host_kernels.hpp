#pragma once

#include "kernels/fused/kernel.hpp"
#include "kernels/gpu/threads.hpp"

namespace trainsoak::testing {

using AnyLayout = std::variant<gpu::CellLayout, gpu::StripLayout, gpu::WarpLayout>;

// Runs the blocks of a launch, and their threads, in another order each time, so that a test of equal bits also tests
// that the order does not matter.
void run_on_host(const Kernel& kernel, const AnyLayout& layout, int64_t blocks);

}  // namespace trainsoak::testing
