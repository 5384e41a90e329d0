#include "bench/probes/nvml.hpp"

#include <dlfcn.h>

#include <array>
#include <span>

namespace trainsoak {
namespace {

// NVML comes with the driver, and many toolkits lack its header. These are the parts of its ABI that we use.
struct ProcessInfo {
  unsigned pid;
  uint64_t used_bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct MemoryInfo {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};

struct EventData {
  void* device;
  uint64_t type;
  uint64_t data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

constexpr int kSmClock = 1;
constexpr int kDieSensor = 0;
constexpr int kUncorrected = 1;
constexpr int kVolatileCounter = 0;
constexpr uint64_t kXidEvent = 8;
constexpr uint64_t kNotAvailable = UINT64_MAX;

}  // namespace

template <class... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
  void* const function = library_ == nullptr ? nullptr : dlsym(library_, name);
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

template <class Value, class... Arguments>
std::optional<int64_t> GpuMonitor::query(const char* name, Arguments... arguments) const {
  Value value{};
  if (device_ == nullptr || !call(name, device_, arguments..., &value)) return std::nullopt;
  return static_cast<int64_t>(value);
}

Nvml::Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
  if (!call("nvmlInit_v2")) library_ = nullptr;
}

Nvml::~Nvml() { call("nvmlShutdown"); }

std::optional<Nvml::Processes> Nvml::processes_on(void* device) const {
  std::array<ProcessInfo, 256> running{};
  unsigned count = running.size();
  // Version 3 has a longer entry in some drivers of the 535 series.
  if (device == nullptr || !call("nvmlDeviceGetComputeRunningProcesses_v2", device, &count, running.data()))
    return std::nullopt;
  Processes processes;
  for (const ProcessInfo& info : std::span(running).first(count))
    processes.emplace_back(info.pid,
                           info.used_bytes == kNotAvailable ? std::nullopt : std::optional<int64_t>(info.used_bytes));
  return processes;
}

GpuUsage::GpuUsage() {
  unsigned count = 0;
  call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    if (void* device = nullptr; call("nvmlDeviceGetHandleByIndex_v2", index, &device)) devices_.push_back(device);
  }
  was_idle_ = read([](pid_t) { return false; }).processes.empty();
}

GpuUsage::Reading GpuUsage::read(const std::function<bool(pid_t)>& is_ours) const {
  Reading reading;
  std::pair fullest(true, INT64_MAX);  // a GPU that holds the program goes before any other
  for (void* const device : devices_) {
    bool is_foreign = true;
    for (const auto& [id, bytes] : processes_on(device).value_or(Processes())) {
      reading.processes.insert(id);
      if (!bytes || !is_ours(id)) continue;
      reading.process_bytes[id] += *bytes;
      is_foreign = false;
    }
    MemoryInfo memory{};
    if (!call("nvmlDeviceGetMemoryInfo", device, &memory)) continue;
    reading.used_bytes = reading.used_bytes.value_or(0) + static_cast<int64_t>(memory.used);
    fullest = std::min(fullest, std::pair(is_foreign, static_cast<int64_t>(memory.free)));
    reading.free_bytes = fullest.second;
  }
  return reading;
}

std::string GpuUsage::models() const {
  std::set<std::string> names;
  for (void* const device : devices_) {
    std::array<char, 96> name{};
    if (call("nvmlDeviceGetName", device, name.data(), unsigned{name.size()})) names.insert(name.data());
  }
  std::string joined;
  for (const std::string& name : names) joined += (joined.empty() ? "" : " and ") + name;
  return joined.empty() ? "a GPU" : joined;
}

GpuMonitor::GpuMonitor(const std::string& bus_id) {
  if (!call("nvmlDeviceGetHandleByPciBusId_v2", bus_id.c_str(), &device_)) {
    device_ = nullptr;
    return;
  }
  errors_at_start_ = uncorrected_errors();
  if (call("nvmlEventSetCreate", &events_) && call("nvmlDeviceRegisterEvents", device_, kXidEvent, events_))
    xids_.emplace();
}

GpuMonitor::~GpuMonitor() {
  if (events_ != nullptr) call("nvmlEventSetFree", events_);
}

std::optional<std::string> Nvml::driver() const {
  std::array<char, 80> version{};
  if (!call("nvmlSystemGetDriverVersion", version.data(), unsigned{version.size()})) return std::nullopt;
  return version.data();
}

std::optional<double> GpuMonitor::power_limit_watts() const {
  const auto milliwatts = query<unsigned>("nvmlDeviceGetPowerManagementLimit");
  return milliwatts ? std::optional(static_cast<double>(*milliwatts) / 1000) : std::nullopt;
}

std::optional<int64_t> GpuMonitor::uncorrected_errors() const {
  return query<uint64_t>("nvmlDeviceGetTotalEccErrors", kUncorrected, kVolatileCounter);
}

GpuReading GpuMonitor::read(pid_t process) const {
  // The older name for the reasons, which every driver from 525 on has.
  GpuReading reading{.clock_mhz = query<unsigned>("nvmlDeviceGetClockInfo", kSmClock),
                     .temperature_c = query<unsigned>("nvmlDeviceGetTemperature", kDieSensor),
                     .throttle_reasons = query<uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons")};
  if (const auto milliwatts = query<unsigned>("nvmlDeviceGetPowerUsage")) reading.power_watts = *milliwatts / 1000;
  if (const std::optional<Processes> running = processes_on(device_)) {
    reading.processes = std::ssize(*running);
    for (const auto& [id, bytes] : *running) {
      if (id == process) reading.process_bytes = bytes;
    }
  }
  return reading;
}

GpuHealth GpuMonitor::health() {
  constexpr int kMostEvents = 1000;
  EventData event{};
  for (int i = 0; xids_ && i < kMostEvents && call("nvmlEventSetWait_v2", events_, &event, 0U); ++i) {
    xids_->insert(static_cast<int64_t>(event.data));
  }
  GpuHealth health{.xids = xids_};
  const auto errors = uncorrected_errors();
  if (errors && errors_at_start_) health.uncorrected_errors = *errors - *errors_at_start_;
  return health;
}

}  // namespace trainsoak
