#pragma once

#include <sys/types.h>

#include <filesystem>

#include "bench/base/small_files.hpp"
#include "bench/records/protocol.hpp"

namespace trainsoak {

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

// For a file with no build id, such as conda-forge's. Its start holds its symbols' addresses, which any rebuild moves.
std::string stand_in_id(const std::filesystem::path& path);

// This program and the libraries that it has really loaded, with links resolved.
std::vector<LoadedFile> loaded_files();

}  // namespace trainsoak
