#pragma once

#include "kernels/backend.hpp"

// Counts the buffers that this process holds. The program defines clCreateBuffer, so CLBlast's calls come here too.
namespace trainsoak::opencl {

DeviceMemory held_buffers();
void observe_buffers(AllocationObserver observer);

}  // namespace trainsoak::opencl
