#pragma once

#include <sys/types.h>

#include "bench/records/protocol.hpp"

namespace trainsoak {

// The number after `key` in a file of /proc or /sys.
std::optional<int64_t> read_number(const std::string& path, std::string_view key = {});

// Resident memory, open files and threads. Zeros once the process is gone.
MemorySample sample_process(pid_t process);

// This program and the libraries that it has really loaded, with links resolved.
std::vector<LoadedFile> loaded_files();

}  // namespace trainsoak
