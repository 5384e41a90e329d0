#pragma once

#include "kernels/cuda/records.hpp"

// cuBLASLt's and cuDNN's calls by their documented meaning, through Eigen and so independent of oneDNN.
namespace trainsoak::testing {

// Whether its sizes and types are such as cuBLASLt takes.
bool is_consistent(const cuda::Gemm& gemm);

void run_on_host(const cuda::Gemm& gemm, const cuda::Operands& operands);
void run_on_host(const cuda::Convolution& convolution, const cuda::Operands& operands);

// One operation of a graph that cuDNN fuses. Its tensors are batches of batches of matrices.
struct FusedOperation {
  enum class Kind : uint8_t {
    product,
    transpose,
    row_sum,
    row_max,
    identity,
    exp,
    log,
    row_number,
    column_number,
    add,
    subtract,
    multiply,
    divide,
    at_least,
    select
  };

  struct Tensor : cuda::StridedTensor {
    int64_t id = 0;
    View memory{};  // with no data if it is virtual
  };

  Kind kind;
  std::vector<Tensor> inputs;
  Tensor output;
};

void run_on_host(std::span<const FusedOperation> graph);

}  // namespace trainsoak::testing
