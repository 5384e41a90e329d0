#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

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

// The library itself. Every call fails where there is no driver.
class Nvml {
 public:
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;

  [[nodiscard]] std::optional<std::string> driver() const;

 protected:
  Nvml();
  ~Nvml();

  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;
  // Each with its bytes, where the driver knows them.
  using Processes = std::vector<std::pair<pid_t, std::optional<int64_t>>>;
  [[nodiscard]] std::optional<Processes> processes_on(void* device) const;

 private:
  void* library_;
};

// The memory of all the GPUs, for a program that may use any of them.
class GpuUsage : public Nvml {
 public:
  struct Reading {
    std::map<pid_t, int64_t> process_bytes{};  // of the program's own processes
    std::set<pid_t> processes{};               // whoever's they are
    std::optional<int64_t> used_bytes{};
    std::optional<int64_t> free_bytes{};  // on the fullest GPU that the program may be using
  };

  GpuUsage();

  [[nodiscard]] bool is_available() const { return !devices_.empty(); }
  // Whether no process was on any GPU when this was made.
  [[nodiscard]] bool was_idle() const { return was_idle_; }
  [[nodiscard]] Reading read(const std::function<bool(pid_t)>& is_ours) const;
  [[nodiscard]] std::string models() const;

 private:
  std::vector<void*> devices_;
  bool was_idle_ = false;
};

// Watches a GPU from outside its worker, so that it still has something to say after a crash.
class GpuMonitor : public Nvml {
 public:
  explicit GpuMonitor(const std::string& bus_id);
  ~GpuMonitor();

  [[nodiscard]] std::optional<double> power_limit_watts() const;
  [[nodiscard]] GpuReading read(pid_t process) const;
  // Since the monitor was made.
  [[nodiscard]] GpuHealth health();

 private:
  template <class Value, class... Arguments>
  std::optional<int64_t> query(const char* name, Arguments... arguments) const;
  [[nodiscard]] std::optional<int64_t> uncorrected_errors() const;

  void* device_ = nullptr;
  void* events_ = nullptr;
  std::optional<int64_t> errors_at_start_;
  std::optional<std::set<int64_t>> xids_;
};

}  // namespace trainsoak
