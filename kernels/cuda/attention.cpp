// Attention spelled out in small operations, in just the order that cuDNN's fused engines recognize.
#include <cmath>

#include "kernels/cuda/operation_graph.hpp"

namespace trainsoak::cuda {
namespace {

// Keys and values start within a row of packed queries, keys and values.
constexpr int64_t kColumnAlignment = 16;

// Where a result goes. One with no operand never reaches memory.
struct Place {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  std::optional<Attention::Operand> operand{};
  std::vector<int64_t> strides{};  // packed, if not given
};

struct Node {
  Descriptor descriptor;
  std::vector<int64_t> dims;
};

StridedTensor transposed(StridedTensor tensor) {
  std::swap(tensor.dims[2], tensor.dims[3]);
  std::swap(tensor.strides[2], tensor.strides[3]);
  return tensor;
}

StridedTensor packed(const std::vector<int64_t>& dims) {
  return {dims, {dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1}};
}

class Builder {
 public:
  explicit Builder(const Attention& attention) : attention_(attention) {}

  OperationGraph forward() {
    const Node scores = masked(scaled(product(q_, keys_)));
    const Node largest = reduce(CUDNN_REDUCE_TENSOR_MAX, scores);
    const Node powers = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {scores, largest})});
    const Node total = reduce(CUDNN_REDUCE_TENSOR_ADD, powers);
    apply(CUDNN_POINTWISE_ADD, {largest, apply(CUDNN_POINTWISE_LOG, {total})}, {.operand = Attention::statistics});
    const Node shares = apply(CUDNN_POINTWISE_DIV, {powers, total}, {type_});
    product(shares, stored(Attention::values, attention_.v), like(Attention::output, attention_.o));
    return graph_;
  }

  OperationGraph backward() {
    const Node of_output = stored(Attention::of_output, attention_.o);
    const Node terms = apply(CUDNN_POINTWISE_MUL, {of_output, stored(Attention::output, attention_.o)});
    const Node mean =
        apply(CUDNN_POINTWISE_MUL, {reduce(CUDNN_REDUCE_TENSOR_ADD, terms), scalar(1)}, {.operand = Attention::means});
    const Node statistics = node(mean.dims, {.operand = Attention::statistics});
    const Node shares =
        apply(CUDNN_POINTWISE_EXP, {masked(apply(CUDNN_POINTWISE_SUB, {scaled(product(q_, keys_)), statistics}))});
    product(turned(shares), of_output, like(Attention::of_values, attention_.v));
    const Node of_shares = product(of_output, stored(Attention::values, transposed(attention_.v)));
    const Node of_scores = scaled(apply(CUDNN_POINTWISE_MUL, {apply(CUDNN_POINTWISE_SUB, {of_shares, mean}), shares}));
    product(turned(of_scores), q_, like(Attention::of_keys, attention_.k));
    const Node keys = reshape(keys_, attention_.k);
    const Place of_queries = like(Attention::of_queries, attention_.q);
    if (attention_.is_deterministic) {
      product(of_scores, keys, of_queries);
    } else {
      apply(CUDNN_POINTWISE_IDENTITY, {product(of_scores, keys, {.operand = Attention::sums})}, of_queries);
    }
    return graph_;
  }

 private:
  [[nodiscard]] Place like(Attention::Operand operand, const StridedTensor& shape) const {
    return {type_, operand, shape.strides};
  }
  Node stored(Attention::Operand operand, const StridedTensor& shape) { return node(shape.dims, like(operand, shape)); }

  Node node(const std::vector<int64_t>& dims, const Place& place) {
    const StridedTensor shape = place.strides.empty() ? packed(dims) : StridedTensor{dims, place.strides};
    return {describe_tensor(shape, place.type, place.operand ? int64_t{*place.operand} : next_id_++, kColumnAlignment)
                .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, !place.operand)
                .finalize(),
            dims};
  }

  Node scalar(float value) {
    graph_.scalars[next_id_] = value;
    return {describe_tensor(packed({1, 1, 1, 1}), CUDNN_DATA_FLOAT, next_id_++, kColumnAlignment)
                .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
                .finalize(),
            {1, 1, 1, 1}};
  }

  Node product(const Node& a, const Node& b, const Place& place = {}) {
    const Node c = node({a.dims[0], a.dims[1], a.dims[2], b.dims[3]}, place);
    graph_.operations.push_back(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                                    .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
                                    .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
                                    .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c.descriptor)
                                    .set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
                                         Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                                             .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                                             .finalize())
                                    .finalize());
    return c;
  }

  // The result has the first input's dimensions.
  Node apply(cudnnPointwiseMode_t mode, const std::vector<Node>& inputs, const Place& place = {}, int64_t axis = -1) {
    constexpr std::array kInputs{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                 CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    const Node y = node(inputs.front().dims, place);
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, place.type == type_ ? CUDNN_DATA_FLOAT : place.type);
    if (axis >= 0) function.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
    Descriptor& operation = graph_.operations.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    for (size_t i = 0; const Node& input : inputs) operation.set(kInputs.at(i++), input.descriptor);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y.descriptor)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .finalize();
    return y;
  }

  // Along the last axis.
  Node reduce(cudnnReduceTensorOp_t how, const Node& x) {
    const Node y = node({x.dims[0], x.dims[1], x.dims[2], 1}, {});
    graph_.operations.push_back(
        Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y.descriptor)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
                 Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                     .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, how)
                     .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                     .finalize())
            .finalize());
    return y;
  }

  Node reshape(const Node& x, const StridedTensor& shape) {
    const Node y = node(shape.dims, {.type = type_, .strides = shape.strides});
    graph_.operations.push_back(Descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
                                    .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor)
                                    .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y.descriptor)
                                    .finalize());
    return y;
  }

  Node turned(const Node& x) { return reshape(x, transposed(packed(x.dims))); }
  Node scaled(const Node& x) { return apply(CUDNN_POINTWISE_MUL, {x, factor_}); }

  Node masked(const Node& scores) {
    if (!attention_.is_causal) return scores;
    const Node query = apply(CUDNN_POINTWISE_GEN_INDEX, {scores}, {CUDNN_DATA_INT32}, 2);
    const Node key = apply(CUDNN_POINTWISE_GEN_INDEX, {scores}, {CUDNN_DATA_INT32}, 3);
    const Node is_seen = apply(CUDNN_POINTWISE_CMP_GE, {query, key}, {CUDNN_DATA_BOOLEAN});
    return apply(CUDNN_POINTWISE_BINARY_SELECT, {scores, scalar(-INFINITY), is_seen});
  }

  const Attention& attention_;
  OperationGraph graph_{.description = attention_.description};
  int64_t next_id_ = 100;
  cudnnDataType_t type_ = cudnn_type(attention_.type);
  Node q_ = stored(Attention::queries, attention_.q);
  Node keys_ = stored(Attention::keys, transposed(attention_.k));
  Node factor_ = scalar(attention_.factor);
};

}  // namespace

OperationGraph graph_of(const Attention& attention) {
  return attention.is_backward ? Builder(attention).backward() : Builder(attention).forward();
}

}  // namespace trainsoak::cuda
