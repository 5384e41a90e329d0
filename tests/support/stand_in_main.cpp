// A CUDA worker whose GPU is the host, for testing all that the parent does with a GPU.
#include "bench/soak/worker.hpp"
#include "tests/support/host_gpu.hpp"

int main() {
  return trainsoak::serve(
      {.library_versions = [] { return std::map<std::string, std::string>(); },
       .count_devices =
           [] { return std::getenv("STAND_IN_GPUS") != nullptr ? std::stoi(std::getenv("STAND_IN_GPUS")) : 1; },
       .open_device = [](int ordinal) { return trainsoak::testing::make_host_gpu(true, ordinal); }});
}
