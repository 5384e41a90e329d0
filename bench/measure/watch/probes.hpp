#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "bench/base/file_descriptor.hpp"
#include "bench/probes/board.hpp"
#include "bench/probes/site_history.hpp"

namespace trainsoak {

// Our side of the probes that go into a watched program.
class Probes {
 public:
  Probes(bool counts_heap, bool uses_cupti);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  ~Probes();

  // What the program needs in its environment.
  [[nodiscard]] const std::map<std::string, std::string>& environment() const { return environment_; }

  // Both are empty for a process that the probe has not entered.
  [[nodiscard]] std::optional<int64_t> heap_bytes(pid_t process, uint64_t stack_start) const;
  [[nodiscard]] std::optional<int64_t> device_bytes(pid_t process) const;
  // For a process whose heap is counted. The first changes when it starts another program.
  [[nodiscard]] uint64_t program_number(pid_t process) const;
  [[nodiscard]] SiteHistory new_site_history(pid_t process) const;
  // Frees the slots of processes that have ended, unless they are still wanted.
  void sweep(const std::function<bool(pid_t)>& is_wanted) const;

 private:
  FileDescriptor board_file_;
  FileDescriptor heap_probe_file_;
  Board* board_ = nullptr;
  std::map<std::string, std::string> environment_;
};

}  // namespace trainsoak
