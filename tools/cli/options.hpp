#pragma once

#include "bench/logs/analysis.hpp"
#include "bench/runs/devices.hpp"
#include "bench/suites/selection.hpp"
#include "bench/watch/watch.hpp"

namespace trainsoak::cli {

// The command line, parsed and checked.
struct Options {
  int (*command)(const Options&) = nullptr;
  Selection selection;  // its names are the command's positional arguments
  DeviceChoice devices;
  Limits limits;
  std::string store = "results";
  std::optional<std::string> json;
  std::optional<std::string> baseline;
  std::optional<std::string> host;
  bool verbose = false;

  std::string baseline_name;
  std::optional<std::string> accepted_stack;
  std::vector<std::string> shapes;
  std::vector<std::string> shape_files;
  std::vector<std::string> layouts;
  int64_t random_shapes = 0;
  std::vector<std::string> benchmark_flags;
  std::string gpu;
  WatchSpec watch;
  bool bisects = false;
  LogHints log;
};

// Leaves `command` null when it has printed help or the version. Throws InputError.
Options parse_options(int count, char** words);

}  // namespace trainsoak::cli
