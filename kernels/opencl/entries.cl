// The module's entry points, and what only OpenCL C can say. The work is in launch.cpp.
#include "kernels/opencl/kernel_numbers.h"

void trainsoak_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

#define TRAINSOAK_ENTRY(number)                                                   \
  void trainsoak_run##number(const void* arguments, long item, float* shared);    \
  kernel void run##number(global const void* arguments, local float* shared) {    \
    trainsoak_run##number(arguments, get_global_id(0), shared);                   \
  }
TRAINSOAK_EACH_KERNEL(TRAINSOAK_ENTRY)
