#include "kernels/opencl/gemm.hpp"

#include <clblast.h>
#include <clblast_c.h>
#include <dlfcn.h>

#include <filesystem>

#include "kernels/text.hpp"

namespace trainsoak::opencl {
namespace {

constexpr cl_half kHalfOne = 0x3C00;

CLBlastTranspose transpose_of(const Matrix& matrix) {
  return matrix.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

template <class Number>
cl_int enqueue(const Gemm& gemm, cl_command_queue queue, const std::array<cl_mem, 4>& buffers, Number one, auto single,
               auto batched) {
  const auto& [rows, columns, depth, batch, a, b, c, adds, type] = gemm;
  const Number kept = adds ? one : 0;
  if (batch == 1) {
    return single(CLBlastLayoutRowMajor, transpose_of(a), transpose_of(b), rows, columns, depth, one, buffers[0],
                  a.offset, a.row_stride, buffers[1], b.offset, b.row_stride, kept, buffers[2], c.offset, c.row_stride,
                  &queue, nullptr, buffers[3]);
  }
  return batched(CLBlastLayoutRowMajor, transpose_of(a), transpose_of(b), rows, columns, depth, one, buffers[0],
                 a.offset, a.row_stride, a.batch_stride, buffers[1], b.offset, b.row_stride, b.batch_stride, kept,
                 buffers[2], c.offset, c.row_stride, c.batch_stride, batch, &queue, nullptr);
}

}  // namespace

std::string Gemm::routine() const {
  return std::format("CLBlast{}gemm{}", type == DataType::f32 ? 'S' : 'H',
                     batch == 1 ? "WithTempBuffer" : "StridedBatched");
}

int64_t workspace_bytes(const Gemm& gemm, cl_command_queue queue) {
  if (gemm.batch > 1) return 0;
  size_t bytes = 0;
  const auto ask = gemm.type == DataType::f32 ? CLBlastSGemmTempBufferSize : CLBlastHGemmTempBufferSize;
  check(ask(CLBlastLayoutRowMajor, transpose_of(gemm.a), transpose_of(gemm.b), gemm.rows, gemm.columns, gemm.depth,
            gemm.a.offset, gemm.a.row_stride, gemm.b.offset, gemm.b.row_stride, gemm.c.offset, gemm.c.row_stride,
            &queue, &bytes),
        "CLBlast's GemmTempBufferSize");
  return static_cast<int64_t>(bytes);
}

Call bind(const Gemm& gemm, cl_command_queue queue, std::array<cl_mem, 4> buffers) {
  return [=, routine = gemm.routine()] {
    check(gemm.type == DataType::f32
              ? enqueue(gemm, queue, buffers, 1.0F, CLBlastSgemmWithTempBuffer, CLBlastSgemmStridedBatched)
              : enqueue(gemm, queue, buffers, kHalfOne, CLBlastHgemmWithTempBuffer, CLBlastHgemmStridedBatched),
          routine);
  };
}

bool avoid_register_tiling(cl_device_id device, Precision precision) {
  const auto type = precision == Precision::fp16 ? clblast::Precision::kHalf : clblast::Precision::kSingle;
  std::unordered_map<std::string, size_t> tuning;
  check(std::to_underlying(clblast::RetrieveParameters(device, "Xgemm", type, tuning)), "clblast::RetrieveParameters");
  if (tuning["GEMMK"] == 0) return false;
  check(std::to_underlying(
            clblast::OverrideParameters(device, "GemmRoutine", type, {{"XGEMM_MIN_INDIRECT_SIZE", 1 << 20}})),
        "clblast::OverrideParameters");
  return true;
}

std::string clblast_version() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(CLBlastClearCache), &library);
  const std::filesystem::path path = std::filesystem::canonical(library.dli_fname);
  // The archive's and the wheel's copy has only its soname, and is the one that was built against.
  const bool is_own = path.parent_path().filename() == "trainsoak";
  const std::string name = is_own ? TRAINSOAK_CLBLAST_FILE : path.filename();
  return name.substr(name.find(".so.") + 4);
}

}  // namespace trainsoak::opencl
