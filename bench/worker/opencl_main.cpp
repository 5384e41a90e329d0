#include "bench/worker/worker.hpp"
#include "kernels/opencl/backend.hpp"

int main() {
  namespace opencl = trainsoak::opencl;
  return trainsoak::serve({opencl::library_versions, opencl::list_devices, opencl::make_backend});
}
