#pragma once

#include "kernels/lowering/lowering.hpp"

namespace trainsoak::gpu {

// What the library's call has done besides the product.
struct Fused {
  bool bias = false;  // or its gradient
  bool relu = false;
};

// Does the rest with our kernels.
void finish(const Product& product, Fused done, Lowering& lowering);

}  // namespace trainsoak::gpu
