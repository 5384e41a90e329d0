#pragma once

#include "kernels/graph.hpp"

namespace trainsoak {

struct Multiplying : Product {
  [[nodiscard]] Flow flow() const;
  [[nodiscard]] Accuracy accuracy() const;
  [[nodiscard]] double flops() const { return shape.flops(); }
  void differentiate(BackwardBuilder& backward) const;
  void reference(reference::Machine& m) const;
  void lower(Lowering& lowering) const;
};

}  // namespace trainsoak
