#include "bench/soak/worker.hpp"
#include "kernels/cpu/backend.hpp"

int main() {
  using trainsoak::cpu::make_backend;
  return trainsoak::serve({.library_versions = [] { return make_backend()->describe().libraries; },
                           .count_devices = [] { return 1; },
                           .open_device = [](int /*ordinal*/) { return make_backend(); }});
}
