#pragma once

#include "bench/records/protocol.hpp"
#include "bench/verdicts/comparison.hpp"

namespace trainsoak {

struct VerifiedLayer {
  int layer = 0;
  std::string shape{};  // empty for a whole step
  reference::Verification verification{};
};

Check judge_reference(const Case& of, const std::vector<VerifiedLayer>& layers);
// Adds to a failed `reference` check what ran the pass at fault, from the case's layers.
void name_implementation(Case& of);
// Both lists are of the same layers, run on the same inputs.
Check judge_numerics(const Case& of, const std::vector<VerifiedLayer>& base, const std::vector<VerifiedLayer>& now);

}  // namespace trainsoak
