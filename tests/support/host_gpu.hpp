#pragma once

#include "kernels/backend.hpp"

namespace trainsoak::testing {

// Executes the CUDA back end's launch records on the host: each GPU thread of our kernels in shuffled order, and the
// libraries' calls by their documented meaning. Without `fuses` it turns down every epilogue, as cuBLASLt may.
std::unique_ptr<Backend> make_host_gpu(bool fuses = true, int ordinal = 0);

}  // namespace trainsoak::testing
