#include "layers/ops/kinds.hpp"

namespace trainsoak {

const std::vector<LayerKind>& layer_kinds() {
  static const std::vector<LayerKind> all = [] {
    std::vector<LayerKind> kinds;
#define TRAINSOAK_APPEND(file) kinds.append_range(file##_kinds());
    TRAINSOAK_FILES(TRAINSOAK_APPEND)
    return kinds;
  }();
  return all;
}

}  // namespace trainsoak
