#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace trainsoak {

// Whatever the driver will not say is empty.
struct GpuReading {
  std::optional<int64_t> clock_mhz{};
  std::optional<int64_t> temperature_c{};
  std::optional<int64_t> power_watts{};
  std::optional<int64_t> throttle_reasons{};
  std::optional<int64_t> process_bytes{};  // empty in a container, where NVML lists the host's process ids
  std::optional<int64_t> processes{};
};

struct GpuHealth {
  std::optional<int64_t> uncorrected_errors{};
  std::optional<std::set<int64_t>> xids{};
};

// Watches a GPU from outside its worker, so that it still has something to say after a crash.
class GpuMonitor {
 public:
  explicit GpuMonitor(const std::string& bus_id);
  GpuMonitor(const GpuMonitor&) = delete;
  GpuMonitor& operator=(const GpuMonitor&) = delete;
  ~GpuMonitor();

  [[nodiscard]] std::optional<std::string> driver() const;
  [[nodiscard]] std::optional<double> power_limit_watts() const;
  [[nodiscard]] GpuReading read(pid_t process) const;
  // Since the monitor was made.
  [[nodiscard]] GpuHealth health();

 private:
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;
  template <class Value, class... Arguments>
  std::optional<int64_t> query(const char* name, Arguments... arguments) const;
  [[nodiscard]] std::optional<int64_t> uncorrected_errors() const;

  void* library_;
  void* device_ = nullptr;
  void* events_ = nullptr;
  std::optional<int64_t> errors_at_start_;
  std::optional<std::set<int64_t>> xids_;
};

}  // namespace trainsoak
