// Stands in for libnvidia-ml.so.1. NVML_THROTTLE, NVML_XID and NVML_ECC say what it reports. The file "gpu" holds a
// process and its bytes, and with NVML_CONTAINER that process gets the host's number.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>

namespace {

constexpr int kInvalid = 2;
constexpr int kNotSupported = 3;
constexpr int kTimeout = 10;
int the_device = 0;

uint64_t setting(const char* name) {
  const char* const text = std::getenv(name);
  return text == nullptr ? 0 : std::strtoull(text, nullptr, 0);
}

std::array<uint64_t, 2> user() {
  std::array<uint64_t, 2> process_and_bytes{};
  std::ifstream("gpu") >> process_and_bytes[0] >> process_and_bytes[1];
  return process_and_bytes;
}

template <class Value>
int give(Value* out, uint64_t value) {
  *out = static_cast<Value>(value);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return std::strncpy(text, "580.1", size) == text ? 0 : kInvalid;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char* bus, void** device) {
  *device = &the_device;
  return std::strcmp(bus, "0000:01:00.0") == 0 ? 0 : kInvalid;
}
int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 1); }
int nvmlDeviceGetHandleByIndex_v2(unsigned /*index*/, void** device) {
  return nvmlDeviceGetHandleByPciBusId_v2("0000:01:00.0", device);
}
int nvmlDeviceGetMemoryInfo(void* /*device*/, std::array<uint64_t, 3>* memory) {
  constexpr uint64_t kTotal = uint64_t{80} << 30;
  *memory = {kTotal, kTotal - user()[1], user()[1]};
  return 0;
}
int nvmlDeviceGetComputeRunningProcesses_v2(void* /*device*/, unsigned* count, std::array<uint64_t, 2>* processes) {
  *processes = user();
  if ((*processes)[0] == 0) return kNotSupported;
  (*processes)[0] += setting("NVML_CONTAINER") << 23;
  return give(count, 1);
}
int nvmlDeviceGetPowerManagementLimit(void* /*device*/, unsigned* milliwatts) { return give(milliwatts, 700000); }
int nvmlDeviceGetPowerUsage(void* /*device*/, unsigned* /*milliwatts*/) { return kNotSupported; }
int nvmlDeviceGetClockInfo(void* /*device*/, int type, unsigned* mhz) { return type == 1 ? give(mhz, 1200) : kInvalid; }
int nvmlDeviceGetTemperature(void* /*device*/, int /*sensor*/, unsigned* degrees) { return give(degrees, 91); }
int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*device*/, uint64_t* reasons) {
  return give(reasons, setting("NVML_THROTTLE"));
}
int nvmlDeviceGetTotalEccErrors(void* /*device*/, int kind, int /*counter*/, uint64_t* count) {
  static uint64_t total = 5;  // from before the run
  return kind == 1 ? give(count, total += setting("NVML_ECC")) : kInvalid;
}
int nvmlEventSetCreate(void** set) { return (*set = &the_device) == nullptr ? kInvalid : 0; }
int nvmlDeviceRegisterEvents(void* /*device*/, uint64_t types, void* /*set*/) { return types == 8 ? 0 : kInvalid; }
int nvmlEventSetWait_v2(void* /*set*/, std::array<uint64_t, 4>* event, unsigned /*milliseconds*/) {
  static int calls = 0;
  (*event)[2] = setting("NVML_XID");
  return (*event)[2] != 0 && calls++ == 0 ? 0 : kTimeout;
}
}
// NOLINTEND(readability-identifier-naming)
