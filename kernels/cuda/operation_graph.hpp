#pragma once

#include <map>

#include "kernels/cuda/descriptor.hpp"
#include "kernels/cuda/records.hpp"

namespace trainsoak::cuda {

// Work for cuDNN, before an engine is chosen. A tensor in memory has its place among the Operands as its id.
struct OperationGraph {
  std::vector<Descriptor> operations{};
  std::map<int64_t, float> scalars{};  // passed by value
  bool tensor_cores = true;
  std::string description{};
};

OperationGraph graph_of(const Convolution& record);
OperationGraph graph_of(const Attention& attention);

constexpr cudnnDataType_t cudnn_type(DataType type) {
  if (type == DataType::bf16) return CUDNN_DATA_BFLOAT16;
  return type == DataType::f16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

// Not yet finalized.
inline Descriptor describe_tensor(const StridedTensor& shape, cudnnDataType_t type, int64_t id, int64_t alignment) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape.dims)
      .set(CUDNN_ATTR_TENSOR_STRIDES, shape.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment);
}

}  // namespace trainsoak::cuda
