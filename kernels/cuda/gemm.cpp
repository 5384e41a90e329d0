#include "kernels/cuda/gemm.hpp"

#include "kernels/errors.hpp"
#include "kernels/launch.hpp"
#include "kernels/text.hpp"

namespace trainsoak::cuda {
namespace {

using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy, "cublasLtMatrixLayoutDestroy">;
using Matmul = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy, "cublasLtMatmulDescDestroy">;
using Preference =
    Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy, "cublasLtMatmulPreferenceDestroy">;

using cuda::check;

void check(cublasStatus_t status, std::string_view call, std::string_view subject = {}) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message = std::format("{}{}{}: {} ({})", call, subject.empty() ? "" : " for the ", subject,
                                          cublasLtGetStatusString(status), cublasLtGetStatusName(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
  throw LibraryError(message);
}

cudaDataType library_type(DataType type) {
  if (type == DataType::bf16) return CUDA_R_16BF;
  return type == DataType::f16 ? CUDA_R_16F : CUDA_R_32F;
}

cublasLtEpilogue_t library_epilogue(Epilogue epilogue) {
  switch (epilogue) {
    case Epilogue::bias: return CUBLASLT_EPILOGUE_BIAS;
    case Epilogue::relu: return CUBLASLT_EPILOGUE_RELU;
    case Epilogue::relu_bias: return CUBLASLT_EPILOGUE_RELU_BIAS;
    case Epilogue::bias_gradient: return CUBLASLT_EPILOGUE_BGRADB;
    case Epilogue::none: break;
  }
  return CUBLASLT_EPILOGUE_DEFAULT;
}

Layout layout_of(const Matrix& matrix) {
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, library_type(matrix.type), matrix.rows, matrix.columns, matrix.rows),
        "cublasLtMatrixLayoutCreate");
  Layout owned(layout);
  const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
    check(cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof value), "cublasLtMatrixLayoutSetAttribute");
  };
  if (matrix.batch > 1) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(matrix.batch));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{matrix.rows * matrix.columns});
  }
  return owned;
}

struct Descriptors {
  Layout a;
  Layout b;
  Layout d;
  Matmul matmul;

  Descriptors(const Gemm& gemm, const void* bias) : a(layout_of(gemm.a)), b(layout_of(gemm.b)), d(layout_of(gemm.d)) {
    cublasLtMatmulDesc_t created = nullptr;
    check(cublasLtMatmulDescCreate(&created, gemm.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
          "cublasLtMatmulDescCreate");
    matmul.reset(created);
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, gemm.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, gemm.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, library_epilogue(gemm.epilogue));
    if (gemm.epilogue != Epilogue::none && gemm.epilogue != Epilogue::relu)
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t name, Value value) const {
    check(cublasLtMatmulDescSetAttribute(matmul.get(), name, static_cast<const void*>(&value), sizeof(Value)),
          "cublasLtMatmulDescSetAttribute");
  }
};

Preference make_preference() {
  cublasLtMatmulPreference_t created = nullptr;
  check(cublasLtMatmulPreferenceCreate(&created), "cublasLtMatmulPreferenceCreate");
  Preference preference(created);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(created, name, &value, sizeof value),
          "cublasLtMatmulPreferenceSetAttribute");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kGemmWorkspaceCap);
  // A split sum in the output's type could overflow fp16.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  return preference;
}

std::string algorithm_name(const cublasLtMatmulAlgo_t& algorithm) {
  // The size of `value` must be the attribute's own.
  const auto get = [&](cublasLtMatmulAlgoConfigAttributes_t name, auto value) {
    size_t written = 0;
    check(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, name, &value, sizeof value, &written),
          "cublasLtMatmulAlgoConfigGetAttribute");
    return value;
  };
  return std::format(
      "algo{} tile={} stages={} splitk={} reduction={} swizzle={} option={} inner={} cluster={}",
      get(CUBLASLT_ALGO_CONFIG_ID, int32_t{}), get(CUBLASLT_ALGO_CONFIG_TILE_ID, uint32_t{}),
      get(CUBLASLT_ALGO_CONFIG_STAGES_ID, uint32_t{}), get(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, int32_t{}),
      get(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, uint32_t{}), get(CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, uint32_t{}),
      get(CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, uint32_t{}), get(CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, uint16_t{}),
      get(CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, uint16_t{}));
}

}  // namespace

Gemms::Gemms(const Streams& streams) : streams_(&streams) {
  cublasLtHandle_t handle = nullptr;
  check(cublasLtCreate(&handle), "cublasLtCreate");
  handle_.reset(handle);
}

std::vector<Plan> Gemms::candidates(const Gemm& gemm, int most) const {
  // The heuristic reads the bias pointer's alignment, and the arena does not exist yet.
  alignas(kBufferAlignment) static const char aligned_like_the_arena = 0;
  const Descriptors query(gemm, &aligned_like_the_arena);
  std::vector<cublasLtMatmulHeuristicResult_t> results(most);
  int count = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle_.get(), query.matmul.get(), query.a.get(), query.b.get(), query.d.get(),
                                     query.d.get(), make_preference().get(), most, results.data(), &count);
  // Some versions turn down an epilogue on a degenerate size as an invalid value.
  const bool refuses_epilogue = status == CUBLAS_STATUS_INVALID_VALUE && gemm.epilogue != Epilogue::none;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || refuses_epilogue) return {};
  check(status, "cublasLtMatmulAlgoGetHeuristic", gemm.description);

  std::vector<Plan> plans;
  for (const cublasLtMatmulHeuristicResult_t& result : std::span(results).first(count)) {
    if (result.state != CUBLAS_STATUS_SUCCESS) continue;
    const auto bind = [this, gemm, result](const Operands& operands) -> Call {
      return [this, gemm, result, operands, bound = std::make_shared<Descriptors>(gemm, operands.data[3])] {
        const float one = 1;
        const float zero = 0;
        const auto [a, b, d] = std::tie(operands.data[0], operands.data[1], operands.data[2]);
        check(cublasLtMatmul(handle_.get(), bound->matmul.get(), &one, a, bound->a.get(), b, bound->b.get(), &zero, d,
                             bound->d.get(), d, bound->d.get(), &result.algo, operands.workspace, result.workspaceSize,
                             streams_->current()),
              "cublasLtMatmul", gemm.description);
      };
    };
    plans.push_back({algorithm_name(result.algo), static_cast<int64_t>(result.workspaceSize), bind});
  }
  return plans;
}

}  // namespace trainsoak::cuda
