#pragma once

#include "layers/ops/common.hpp"

namespace trainsoak {

// output = input with its mask applied, which is also its gradient. Its tensors may be any buffers.
struct Dropout {
  fused::DropMask mask{};
  TensorId input = kNoTensor;
  TensorId output = kNoTensor;

  [[nodiscard]] Flow flow() const { return {{input}, {output}}; }
  void differentiate(BackwardBuilder& backward) const;
  void reference(Machine& m) const;
  void lower(Lowering& lowering) const;
  // Into memory of its own.
  void emit(Lowering& lowering) const;
};

// By the share that a key gives. Inference drops nothing.
fused::DropMask mask_of(const ForwardBuilder& net, const Layer& layer, const char* key);
Real factor_at(const fused::DropMask& mask, int64_t element, const Machine& m);

}  // namespace trainsoak
