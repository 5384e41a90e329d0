#pragma once

#include "kernels/backend.hpp"

namespace trainsoak::cuda {

// Autotuning's winners by product. They outlive a target, so that building a model again never tunes again.
using TunedChoices = std::map<std::string, std::string>;

std::unique_ptr<Target> make_gpu_target(int ordinal, const CompileOptions& options, TunedChoices& choices);

}  // namespace trainsoak::cuda
