#pragma once

#include "kernels/graph.hpp"

namespace trainsoak {

struct Updating : Update {
  [[nodiscard]] Flow flow() const {
    return {{parameter, gradient, first_moment, second_moment}, {parameter, first_moment, second_moment}};
  }
  void reference(reference::Machine& m) const;
  void lower(Lowering& lowering) const;
};

}  // namespace trainsoak
