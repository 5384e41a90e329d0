// A libcuda.so.1 for a GPU that is only described. cuDNN offers the engines that it compiles at run time, attention's
// among them, only if a driver takes their code. This one takes any, and runs none.
namespace {

constexpr int kNotSupported = 801;

template <class Value>
int give(Value* place, Value value) {
  *place = value;
  return 0;
}

}  // namespace

// Each declares only the arguments that it reads.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int cuGetErrorName(int /*status*/, const char** name) { return give(name, "CUDA_ERROR_NOT_SUPPORTED"); }
int cuGetErrorString(int /*status*/, const char** text) { return give(text, "the GPU is only described"); }
int cuCtxGetCurrent(void** context) { return give<void*>(context, nullptr); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device) { return give(device, 0); }
int cuLibraryLoadData(void** library) { return give(library, static_cast<void*>(library)); }
int cuLibraryGetKernel(void** kernel) { return give(kernel, static_cast<void*>(kernel)); }
int cuKernelGetAttribute(int* value) { return give(value, 0); }
int cuKernelGetFunction(void** function) { return give(function, static_cast<void*>(function)); }
int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuCtxGetLimit(unsigned long* limit) { return give(limit, 0UL); }
int cuCtxPushCurrent() { return 0; }
int cuCtxPopCurrent() { return 0; }
int cuOccupancyMaxPotentialClusterSize(int* size) { return give(size, 8); }
int cuStreamGetCtx(void* /*stream*/, void** context) { return cuCtxGetCurrent(context); }
int cuKernelSetAttribute() { return 0; }
int cuLibraryUnload() { return 0; }
int cuLibraryLoadFromFile() { return kNotSupported; }
int cuLinkCreate() { return kNotSupported; }
int cuLinkAddData() { return kNotSupported; }
int cuLinkComplete() { return kNotSupported; }
int cuLinkDestroy() { return kNotSupported; }
int cuLaunchKernel() { return kNotSupported; }
int cuLaunchKernelEx() { return kNotSupported; }
int cuLaunchCooperativeKernel() { return kNotSupported; }
}
// NOLINTEND(readability-identifier-naming)
