#pragma once

#include "kernels/cuda/records.hpp"
#include "kernels/cuda/threads.hpp"
#include "kernels/lowering/lowering.hpp"

namespace trainsoak::cuda {

WeightStorage store_weights(const Product& forward, Precision precision);
// Whatever the library will not fuse goes to our kernels.
void lower(const Product& product, Precision precision, Planner& planner, Lowering& lowering);
void lower(const BatchedProduct& product, Precision precision, Planner& planner, Lowering& lowering);

// What a real GPU, a described one and the tests' host have in common.
template <class Base>
class PlannedTarget : public Base, public Planner {
 public:
  explicit PlannedTarget(Precision precision) : precision_(precision) {}

  WeightStorage store_weights(const Product& forward, bool /*are_shared*/) final { return cuda::store_weights(forward, precision_); }
  void lower(const Product& product, Lowering& lowering) final { cuda::lower(product, precision_, *this, lowering); }
  void lower(const BatchedProduct& product, Lowering& lowering) final { cuda::lower(product, precision_, *this, lowering); }
  // Enough to dwarf the cost of a launch, without holding every gradient of a large model at once.
  [[nodiscard]] int64_t update_batch_bytes() const final { return 32 << 20; }
  [[nodiscard]] Division divide(Grid grid, DataType type) const final {
    return StripLayout(grid, type, true).division();
  }
  [[nodiscard]] int most_aside() const override { return kMostAside; }
  // 2¹⁸ threads: a full wave on an H100.
  [[nodiscard]] int64_t control_rows() const override { return 16384; }

 private:
  Precision precision_;
};

}  // namespace trainsoak::cuda
