#pragma once

#include "layers/forward.hpp"

namespace trainsoak {

struct AddedLoss {
  Labelling labelling;
  TensorId logits;
  TensorId labels;
  TensorId losses;
};

// Classes lie along an image's channels, or else the last axis. Only for one class a sample may the kind be left out.
AddedLoss add_loss(ForwardBuilder& net, std::optional<LossKind> kind, const Value& result);

}  // namespace trainsoak
