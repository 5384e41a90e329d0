// Preloaded into the OpenCL worker, this changes from outside what PoCL and CLBlast do.
//   FAULT_LEAK=BYTES   a buffer is leaked with each single fp32 product
//   FAULT_ENQUEUE=N    the Nth kernel is refused
//   FAULT_SLOW=MS      each such product takes this much longer, in a CLBlast with /bad/ in its path
//   FAULT_TILING=1     CLBlast is tuned as for some of Intel's GPUs
//   FAULT_GPU=1        the device calls itself a GPU
//   FAULT_NO_SPIRV=1   it takes no SPIR-V
//   FAULT_HALF=1       it has cl_khr_fp16. The host does CLBlast's fp16 products in any case, with sums in fp16 as
//   there
#include <clblast_c.h>
#include <dlfcn.h>

#include <array>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <thread>

namespace {

size_t setting(const char* name) {
  const char* const text = std::getenv(name);
  return text == nullptr ? 0 : std::strtoull(text, nullptr, 10);
}

template <auto Function>
auto next(const char* name) {
  static const auto found = reinterpret_cast<decltype(Function)>(dlsym(RTLD_NEXT, name));
  return found;
}

struct HalfMatrix {
  _Float16* data = nullptr;
  size_t row_stride;
  bool is_transposed;

  HalfMatrix(cl_mem buffer, size_t offset, size_t stride, CLBlastTranspose transpose = CLBlastTransposeNo)
      : row_stride(stride), is_transposed(transpose == CLBlastTransposeYes) {
    clGetMemObjectInfo(buffer, CL_MEM_HOST_PTR, sizeof(void*), static_cast<void*>(&data), nullptr);
    data += offset;
  }

  _Float16& operator[](size_t row, size_t column) const {
    return data[is_transposed ? column * row_stride + row : row * row_stride + column];
  }
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-misplaced-const): the libraries' own declarations
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size, void* param_value,
                       size_t* param_value_size_ret) {
  const auto answer = [&](const auto& value) {
    if (param_value != nullptr) std::memcpy(param_value, &value, sizeof value);
    if (param_value_size_ret != nullptr) *param_value_size_ret = sizeof value;
    return CL_SUCCESS;
  };
  if (param_name == CL_DEVICE_TYPE && setting("FAULT_GPU") != 0) return answer(cl_device_type{CL_DEVICE_TYPE_GPU});
  if (param_name == CL_DEVICE_IL_VERSION && setting("FAULT_NO_SPIRV") != 0) return answer("");
  if (param_name == CL_DEVICE_EXTENSIONS && setting("FAULT_HALF") != 0) return answer("cl_khr_fp16");
  return next<clGetDeviceInfo>("clGetDeviceInfo")(device, param_name, param_value_size, param_value,
                                                  param_value_size_ret);
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint num_devices, const cl_device_id* devices,
                           void (*pfn_notify)(const char*, const void*, size_t, void*), void* user_data,
                           cl_int* errcode_ret) {
  if (setting("FAULT_TILING") != 0) {
    std::array names{"GEMMK",
                     "KREG",
                     "KWG",
                     "KWI",
                     "MDIMA",
                     "MDIMC",
                     "MWG",
                     "NDIMB",
                     "NDIMC",
                     "NWG",
                     "SA",
                     "SB",
                     "STRM",
                     "STRN",
                     "VWM",
                     "VWN",
                     "XGEMM_MIN_INDIRECT_SIZE"};
    const std::array<size_t, names.size()> values{1, 4, 1, 1, 4, 4, 32, 8, 8, 64, 0, 0, 0, 0, 2, 2, 8};
    for (const char* kernel : {"Xgemm", "GemmRoutine"})
      CLBlastOverrideParameters(*devices, kernel, CLBlastPrecisionSingle, names.size(), names.data(), values.data());
  }
  return next<clCreateContext>("clCreateContext")(properties, num_devices, devices, pfn_notify, user_data, errcode_ret);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t* global_work_offset, const size_t* global_work_size,
                              const size_t* local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event* event_wait_list, cl_event* event) {
  static size_t calls = 0;
  if (++calls == setting("FAULT_ENQUEUE")) return CL_OUT_OF_RESOURCES;
  return next<clEnqueueNDRangeKernel>("clEnqueueNDRangeKernel")(command_queue, kernel, work_dim, global_work_offset,
                                                                global_work_size, local_work_size,
                                                                num_events_in_wait_list, event_wait_list, event);
}

CLBlastStatusCode CLBlastSgemmWithTempBuffer(CLBlastLayout layout, CLBlastTranspose a_transpose,
                                             CLBlastTranspose b_transpose, size_t m, size_t n, size_t k, float alpha,
                                             cl_mem a_buffer, size_t a_offset, size_t a_ld, cl_mem b_buffer,
                                             size_t b_offset, size_t b_ld, float beta, cl_mem c_buffer, size_t c_offset,
                                             size_t c_ld, cl_command_queue* queue, cl_event* event,
                                             cl_mem temp_buffer) {
  const auto real = next<CLBlastSgemmWithTempBuffer>("CLBlastSgemmWithTempBuffer");
  if (const size_t bytes = setting("FAULT_LEAK")) {
    cl_context context = nullptr;
    clGetCommandQueueInfo(*queue, CL_QUEUE_CONTEXT, sizeof(void*), static_cast<void*>(&context), nullptr);
    clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
  }
  if (Dl_info library{}; setting("FAULT_SLOW") != 0 && dladdr(reinterpret_cast<void*>(real), &library) != 0 &&
                         std::filesystem::canonical(library.dli_fname).string().contains("/bad/"))
    std::this_thread::sleep_for(std::chrono::milliseconds(setting("FAULT_SLOW")));
  return real(layout, a_transpose, b_transpose, m, n, k, alpha, a_buffer, a_offset, a_ld, b_buffer, b_offset, b_ld,
              beta, c_buffer, c_offset, c_ld, queue, event, temp_buffer);
}

CLBlastStatusCode CLBlastHgemmWithTempBuffer(CLBlastLayout /*layout*/, CLBlastTranspose a_transpose,
                                             CLBlastTranspose b_transpose, size_t m, size_t n, size_t k, cl_half alpha,
                                             cl_mem a_buffer, size_t a_offset, size_t a_ld, cl_mem b_buffer,
                                             size_t b_offset, size_t b_ld, cl_half beta, cl_mem c_buffer,
                                             size_t c_offset, size_t c_ld, cl_command_queue* queue, cl_event* /*event*/,
                                             cl_mem /*temp_buffer*/) {
  clFinish(*queue);
  const HalfMatrix a(a_buffer, a_offset, a_ld, a_transpose);
  const HalfMatrix b(b_buffer, b_offset, b_ld, b_transpose);
  const HalfMatrix c(c_buffer, c_offset, c_ld);
  for (size_t i = 0; i < m * n; ++i) {
    _Float16 sum = 0;
    for (size_t term = 0; term < k; ++term) sum += a[i / n, term] * b[term, i % n];
    sum *= std::bit_cast<_Float16>(alpha);
    c[i / n, i % n] = beta == 0 ? sum : static_cast<_Float16>(sum + std::bit_cast<_Float16>(beta) * c[i / n, i % n]);
  }
  return CLBlastSuccess;
}

CLBlastStatusCode CLBlastHgemmStridedBatched(CLBlastLayout layout, CLBlastTranspose a_transpose,
                                             CLBlastTranspose b_transpose, size_t m, size_t n, size_t k, cl_half alpha,
                                             cl_mem a_buffer, size_t a_offset, size_t a_ld, size_t a_stride,
                                             cl_mem b_buffer, size_t b_offset, size_t b_ld, size_t b_stride,
                                             cl_half beta, cl_mem c_buffer, size_t c_offset, size_t c_ld,
                                             size_t c_stride, size_t batch_count, cl_command_queue* queue,
                                             cl_event* event) {
  for (size_t i = 0; i < batch_count; ++i) {
    CLBlastHgemmWithTempBuffer(layout, a_transpose, b_transpose, m, n, k, alpha, a_buffer, a_offset + i * a_stride,
                               a_ld, b_buffer, b_offset + i * b_stride, b_ld, beta, c_buffer, c_offset + i * c_stride,
                               c_ld, queue, event, nullptr);
  }
  return CLBlastSuccess;
}
// NOLINTEND(readability-identifier-naming, misc-misplaced-const)
