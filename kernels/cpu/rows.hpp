#pragma once

#include "kernels/fused/kernel.hpp"

namespace trainsoak::cpu {

// Runs rows [first, end) of a kernel with registers of `Width` floats: 4 for SSE2, 8 for AVX2, 16 for AVX-512.
template <int Width>
void run_rows(const Kernel& kernel, int64_t first, int64_t end);

using RowRunner = void (*)(const Kernel&, int64_t, int64_t);

}  // namespace trainsoak::cpu
