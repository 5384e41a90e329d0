#pragma once

#include "kernels/lowering/lowering.hpp"
#include "kernels/opencl/gemm.hpp"
#include "kernels/opencl/work_items.hpp"

namespace trainsoak::opencl {

// What lowering needs of the target.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual cl_command_queue queue() const = 0;
  // The same memory, as CLBlast takes it. It lasts as long as the device.
  [[nodiscard]] virtual cl_mem buffer_at(const void* address, int64_t bytes) = 0;
  [[nodiscard]] virtual Call prepare_any(const AnyKernel& kernel) = 0;
};

void lower(const Product& product, Device& device, Lowering& lowering);
void lower(const BatchedProduct& product, Device& device, Lowering& lowering);

}  // namespace trainsoak::opencl
