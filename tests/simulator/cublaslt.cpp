// Descriptors are the real library's. The handle, the heuristic and the product need a device, and are simulated.
#include <cublasLt.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "tests/simulator/device.hpp"
#include "tests/simulator/memory.hpp"
#include "tests/support/host_products.hpp"

using namespace trainsoak;
using namespace trainsoak::simulator;
using cuda::Epilogue;

namespace {

constexpr size_t kOperandAlignment = 256;  // what the heuristic assumes unless it is told otherwise
constexpr size_t kBiasAlignment = 16;
constexpr int kAlgorithms = 3;

struct Handle {
  int gpu = context().gpu;
  void* own_memory = allocate(4096);  // so that a handle that is never destroyed shows on the device
};

cublasStatus_t call(const char* name, const std::function<int()>& body) {
  return static_cast<cublasStatus_t>(is_inside_vendor ? body()
                                                      : library_call(name, CUBLAS_STATUS_EXECUTION_FAILED, body));
}

#define PASS_ON(function, ...) call(__func__, [&] { return VENDORS(function, __VA_ARGS__); })

template <class Value, class Descriptor, class Name>
Value attribute(cublasStatus_t (*get)(Descriptor, Name, void*, size_t, size_t*), Descriptor descriptor, Name name) {
  Value value{};
  size_t written = 0;
  require(get(descriptor, name, static_cast<void*>(&value), sizeof(Value), &written) == CUBLAS_STATUS_SUCCESS,
          "a descriptor is valid");
  return value;
}

// The simulator links no vendor library, so that it can be preloaded into any program.
#define ATTRIBUTE(Value, get, descriptor, name) \
  attribute<Value>(reinterpret_cast<decltype(&(get))>(dlsym(RTLD_NEXT, #get)), descriptor, name)

cuda::Matrix matrix_of(cublasLtMatrixLayout_t layout, bool transposed) {
  const auto size = [&](cublasLtMatrixLayoutAttribute_t name) {
    return ATTRIBUTE(int64_t, cublasLtMatrixLayoutGetAttribute, layout, name);
  };
  const auto choice = [&](cublasLtMatrixLayoutAttribute_t name) {
    return ATTRIBUTE(int32_t, cublasLtMatrixLayoutGetAttribute, layout, name);
  };
  require(choice(CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL &&
              size(CUBLASLT_MATRIX_LAYOUT_LD) == size(CUBLASLT_MATRIX_LAYOUT_ROWS),
          "only packed column-major matrices are simulated");
  const std::map<int, DataType> types{
      {CUDA_R_32F, DataType::f32}, {CUDA_R_16BF, DataType::bf16}, {CUDA_R_16F, DataType::f16}};
  const auto type = types.find(choice(CUBLASLT_MATRIX_LAYOUT_TYPE));
  require(type != types.end(), "only fp32, bf16 and fp16 are simulated");
  const cuda::Matrix matrix{size(CUBLASLT_MATRIX_LAYOUT_ROWS), size(CUBLASLT_MATRIX_LAYOUT_COLS), type->second,
                            transposed, choice(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)};
  require(matrix.batch == 1 || size(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) == matrix.rows * matrix.columns,
          "only packed batches are simulated");
  return matrix;
}

cuda::Gemm gemm_of(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, cublasLtMatrixLayout_t a,
                   cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t d) {
  require(Handles<Handle>::at(handle).gpu == context().gpu, "a handle belongs to the calling thread's GPU");
  const auto choice = [&](cublasLtMatmulDescAttributes_t name) {
    return ATTRIBUTE(int32_t, cublasLtMatmulDescGetAttribute, matmul, name);
  };
  const std::map<int, Epilogue> epilogues{{CUBLASLT_EPILOGUE_DEFAULT, Epilogue::none},
                                          {CUBLASLT_EPILOGUE_BIAS, Epilogue::bias},
                                          {CUBLASLT_EPILOGUE_RELU, Epilogue::relu},
                                          {CUBLASLT_EPILOGUE_RELU_BIAS, Epilogue::relu_bias},
                                          {CUBLASLT_EPILOGUE_BGRADB, Epilogue::bias_gradient}};
  const auto epilogue = epilogues.find(choice(CUBLASLT_MATMUL_DESC_EPILOGUE));
  require(epilogue != epilogues.end(), "the epilogue is one of those simulated");
  const int compute = choice(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  cuda::Gemm gemm{matrix_of(a, choice(CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T),
                  matrix_of(b, choice(CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T), matrix_of(d, false),
                  epilogue->second, compute == CUBLAS_COMPUTE_32F_FAST_TF32};
  require(choice(CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_32F &&
              (gemm.tf32 ? gemm.a.type == DataType::f32 : compute == CUBLAS_COMPUTE_32F),
          "the compute and scale types suit the matrices");
  require(testing::is_consistent(gemm), "the matrices' sizes and types agree");
  return gemm;
}

bool is_offered(const cuda::Gemm& gemm) {
  if (gemm.epilogue == Epilogue::none) return true;
  const bool has_unit_size = std::min({gemm.a.rows, gemm.a.columns, gemm.d.columns}) == 1;
  const bool cannot_sum = gemm.epilogue == Epilogue::bias_gradient && (has_unit_size || !gemm.b.transposed);
  return !cannot_sum && settings().epilogues != Epilogues::refused;
}

// The algorithms differ only in their number and workspace. The first needs some, so that the default path has one.
size_t workspace_of(int algorithm) { return size_t{1024} * ((algorithm + 1) % kAlgorithms); }

size_t bytes_of(const cuda::Matrix& matrix) {
  return matrix.batch * matrix.rows * matrix.columns * size_of(matrix.type);
}

void multiply(const cuda::Gemm& gemm, const cuda::Operands& operands, size_t workspace_bytes) {
  const auto [a, b, d, bias] = std::tie(operands.data[0], operands.data[1], operands.data[2], operands.data[3]);
  use(a, bytes_of(gemm.a), kOperandAlignment);
  use(b, bytes_of(gemm.b), kOperandAlignment);
  use(d, bytes_of(gemm.d), kOperandAlignment);
  if (gemm.epilogue != Epilogue::none && gemm.epilogue != Epilogue::relu) {
    use(bias, (gemm.epilogue == Epilogue::bias_gradient ? gemm.d.columns : gemm.d.rows) * size_of(gemm.d.type),
        kBiasAlignment);
  }
  if (workspace_bytes > 0) {
    use(operands.workspace, workspace_bytes, kOperandAlignment);
    std::memset(operands.workspace, 0xFF, workspace_bytes);  // shows a workspace that overlaps a live tensor
  }
  testing::run_on_host(gemm, operands);
  const bool is_fused = gemm.epilogue != Epilogue::none;
  if (settings().epilogues == (is_fused ? Epilogues::slow : Epilogues::fast))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return call(__func__, [&] {
    *handle = reinterpret_cast<cublasLtHandle_t>(Handles<Handle>::create({}));
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return call(__func__, [&] {
    release(Handles<Handle>::at(handle).own_memory);
    Handles<Handle>::destroy(handle);
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int most,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
  return call(__func__, [&] {
    *count = 0;
    if (!is_offered(gemm_of(handle, matmul, a, b, d))) return CUBLAS_STATUS_NOT_SUPPORTED;
    const auto cap =
        ATTRIBUTE(uint64_t, cublasLtMatmulPreferenceGetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
    for (int32_t algorithm = 0; algorithm < kAlgorithms && *count < most; ++algorithm) {
      if (workspace_of(algorithm) > cap) continue;
      cublasLtMatmulHeuristicResult_t& result = results[(*count)++] = {.workspaceSize = workspace_of(algorithm)};
      static const auto set = reinterpret_cast<decltype(&cublasLtMatmulAlgoConfigSetAttribute)>(
          dlsym(RTLD_NEXT, "cublasLtMatmulAlgoConfigSetAttribute"));
      set(&result.algo, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, &algorithm, sizeof algorithm);
    }
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  return call(__func__, [&] {
    const cuda::Gemm gemm = gemm_of(handle, matmul, a_layout, b_layout, d_layout);
    if (!is_offered(gemm)) return CUBLAS_STATUS_NOT_SUPPORTED;
    require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0 && c == d &&
                c_layout == d_layout,
            "only a plain product in place is simulated");
    const auto number =
        ATTRIBUTE(int32_t, cublasLtMatmulAlgoConfigGetAttribute, algorithm, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION);
    require(workspace_bytes >= workspace_of(number), "the workspace is as large as the algorithm asked for");
    // NOLINTBEGIN(cppcoreguidelines-pro-type-const-cast): the record has one kind of pointer for all
    const cuda::Operands operands{
        {const_cast<void*>(a), const_cast<void*>(b), d,
         ATTRIBUTE(void*, cublasLtMatmulDescGetAttribute, matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER)},
        workspace};
    // NOLINTEND(cppcoreguidelines-pro-type-const-cast)
    Stream::current(stream).enqueue([=] { multiply(gemm, operands, workspace_bytes); });
    return CUBLAS_STATUS_SUCCESS;
  });
}

// The rest are here only so that they can be made to fail.

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t stride) {
  return PASS_ON(cublasLtMatrixLayoutCreate, layout, type, rows, columns, stride);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  return PASS_ON(cublasLtMatrixLayoutSetAttribute, layout, name, value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return PASS_ON(cublasLtMatrixLayoutDestroy, layout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmul, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return PASS_ON(cublasLtMatmulDescCreate, matmul, compute, scale);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  return PASS_ON(cublasLtMatmulDescSetAttribute, matmul, name, value, bytes);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmul) {
  return PASS_ON(cublasLtMatmulDescDestroy, matmul);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return PASS_ON(cublasLtMatmulPreferenceCreate, preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name, const void* value,
                                                    size_t bytes) {
  return PASS_ON(cublasLtMatmulPreferenceSetAttribute, preference, name, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return PASS_ON(cublasLtMatmulPreferenceDestroy, preference);
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t name, void* value,
                                                    size_t bytes, size_t* written) {
  return PASS_ON(cublasLtMatmulAlgoConfigGetAttribute, algorithm, name, value, bytes, written);
}
