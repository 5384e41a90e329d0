#pragma once

#include "layers/layer.hpp"

// Each file of this folder that has layers defines NAME_kinds().
#define TRAINSOAK_FILES(EACH) \
  EACH(product)               \
  EACH(pointwise)             \
  EACH(batch_norm)            \
  EACH(max_pool)              \
  EACH(average_pool)          \
  EACH(views)                 \
  EACH(arithmetic)            \
  EACH(row_norm)              \
  EACH(softmax)               \
  EACH(attention)             \
  EACH(matmul)                \
  EACH(gather)                \
  EACH(dropout)               \
  EACH(concat)                \
  EACH(reduce)                \
  EACH(parameter)             \
  EACH(upsample)

namespace trainsoak {

#define TRAINSOAK_DECLARE(file) std::vector<LayerKind> file##_kinds();
TRAINSOAK_FILES(TRAINSOAK_DECLARE)

}  // namespace trainsoak
