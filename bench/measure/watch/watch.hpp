#pragma once

#include "bench/measure/checkpoints.hpp"
#include "bench/measure/supervise/worker_process.hpp"

namespace trainsoak {

struct WatchSpec {
  std::vector<std::string> command{};
  std::optional<pid_t> pid{};  // in place of a command
  std::optional<std::string> name{};
  std::optional<std::string> step_pattern{};
  std::optional<double> seconds{};
  std::optional<int64_t> batch{};
  Limits limits{};
  std::optional<double> watchdog_seconds{};  // between steps
  bool counts_heap = true;
  bool uses_cupti = false;
  int out = STDOUT_FILENO;  // for the program's standard output
  int error = STDERR_FILENO;
  // For a comparison: it gets no input and no terminal, nothing of it outlives the watch, and its libraries are listed.
  bool is_contained = false;
  // Like `seconds`, these end it with no blame.
  std::optional<double> stepping_seconds{};
  std::optional<int64_t> last_step{};  // once it has stepped for long enough to be judged
  std::optional<double> seconds_to_first_step{};
};

// Watches a user's program to its end, and applies the checks that need no baseline.
Case watch_program(const WatchSpec& spec, const Checkpoints::Take& take_checkpoint);

}  // namespace trainsoak
