// Stands in for libcupti.so.13. `allocate` reports a cuMemAlloc, as the driver would.
#include "kernels/cuda/cupti_abi.hpp"

namespace {

namespace cupti = trainsoak::cuda::cupti;
cupti::Callback callback = nullptr;
void* context = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {
int cuptiSubscribe(void** subscriber, cupti::Callback to_call, void* its_context) {
  callback = to_call;
  *subscriber = context = its_context;
  return 0;
}
int cuptiEnableCallback(uint32_t /*enable*/, void* /*subscriber*/, int /*domain*/, uint32_t /*call*/) { return 0; }
int cuptiUnsubscribe(void* /*subscriber*/) { return 0; }

void allocate(size_t bytes) {
  static unsigned long long address = 0;
  address += bytes;
  const cupti::Allocating parameters{&address, bytes};
  const int status = 0;
  const cupti::CallbackData data{cupti::kOnExit, "cuMemAlloc", &parameters, &status};
  callback(context, cupti::kDriverDomain, cupti::kMemAlloc, &data);
}
}
// NOLINTEND(readability-identifier-naming)
