#pragma once

#include "kernels/backend.hpp"
#include "kernels/lowering/target.hpp"
#include "kernels/opencl/runtime.hpp"

namespace trainsoak::opencl {

// Row-major, and counted in elements.
struct Matrix {
  int64_t row_stride = 1;
  int64_t batch_stride = 0;
  int64_t offset = 0;
  bool transposed = false;
};

// C = op(A) op(B), or C += that, for each of a batch.
struct Gemm {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  int64_t batch = 1;
  Matrix a{};
  Matrix b{};
  Matrix c{};
  bool adds = false;
  DataType type = DataType::f32;

  // CLBlast's name for the call.
  [[nodiscard]] std::string routine() const;
};

// Of a single product. For a batch CLBlast takes none, and makes buffers of its own in each call.
int64_t workspace_bytes(const Gemm& gemm, cl_command_queue queue);
// `buffers` are A, B, C and the workspace, which may be null.
Call bind(const Gemm& gemm, cl_command_queue queue, std::array<cl_mem, 4> buffers);

// Where CLBlast's tuning chooses its kernel with 2D register tiling, keeps it to its direct one and gives true. Up to
// 1.7.0 the batched routine pads the depth too little for that kernel, and before 1.6.3 unequal tiles come out wrong.
bool avoid_register_tiling(cl_device_id device, Precision precision);

// CLBlast has no call that gives it, so this is what its file's name says.
std::string clblast_version();

}  // namespace trainsoak::opencl
