#pragma once

#include "kernels/backend.hpp"

namespace trainsoak::cpu {

// Uses as many threads as OpenMP is set to.
std::unique_ptr<Backend> make_backend();

}  // namespace trainsoak::cpu
