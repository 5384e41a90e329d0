#pragma once

#include <sys/types.h>

#include "bench/records/protocol.hpp"

namespace trainsoak {

// For files of /proc and /sys. Empty if it cannot be read.
std::string read_small_file(const std::string& path);
std::optional<int64_t> number_after(std::string_view text, std::string_view key);
std::optional<int64_t> read_number(const std::string& path, std::string_view key = {});

// Resident memory, open files and threads. Zeros once the process is gone.
MemorySample sample_process(pid_t process);

struct ProcessStatus {
  std::string name{};
  pid_t parent = 0;
  bool is_forked = false;  // and has started no program of its own
  int64_t ticks = 0;       // of processor time
  uint64_t stack_start = 0;
};
// Empty once the process has ended.
std::optional<ProcessStatus> process_status(pid_t process);

int64_t thread_cpu_ns();

// This program and the libraries that it has really loaded, with links resolved.
std::vector<LoadedFile> loaded_files();

}  // namespace trainsoak
