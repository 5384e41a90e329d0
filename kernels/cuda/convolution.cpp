#include "kernels/cuda/convolution_attributes.hpp"
#include "kernels/cuda/operation_graph.hpp"
#include "kernels/launch.hpp"

namespace trainsoak::cuda {

OperationGraph graph_of(const Convolution& record) {
  const auto tensor = [&](const StridedTensor& shape, int64_t id) -> Descriptor {
    // The most that any engine asks for. The arena gives more.
    constexpr int64_t kAlignment = 32;
    static_assert(kBufferAlignment % kAlignment == 0);
    return describe_tensor(shape, cudnn_type(record.type), id, kAlignment).finalize();
  };
  Descriptor convolution(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  convolution.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{std::ssize(record.stride)})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, record.padding)
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, record.padding)
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, record.dilation)
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, record.stride)
      .finalize();
  const PassAttributes names = attributes_of(record.pass);
  const Descriptor operation = Descriptor(names.operation)
                                   .set(names.x, tensor(record.x, 0))
                                   .set(names.w, tensor(record.w, 1))
                                   .set(names.y, tensor(record.y, 2))
                                   .set(names.convolution, convolution)
                                   .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
                                   .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
                                   .finalize();
  return {.operations = {operation}, .tensor_cores = record.tensor_cores, .description = record.description};
}

}  // namespace trainsoak::cuda
