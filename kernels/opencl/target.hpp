#pragma once

#include "kernels/backend.hpp"
#include "kernels/opencl/runtime.hpp"

namespace trainsoak::opencl {

// The back end keeps these for longer than its targets.
struct Opened {
  cl_device_id device;
  cl_context context;
  cl_program module;  // of our kernels
};

std::unique_ptr<Target> make_device_target(const Opened& opened, const CompileOptions& options);

}  // namespace trainsoak::opencl
