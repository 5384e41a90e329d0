#pragma once

#include "bench/records/steps.hpp"
#include "bench/verdicts/leaks.hpp"

// The checks of a user's own program.
namespace trainsoak {

// All that `watch` saw. Judging it needs neither a clock nor /proc.
struct Recording {
  Table<Point> points{};  // of the whole process tree
  std::vector<ProcessTrace> processes{};
  std::optional<StepLog> steps{};        // with --step-regex
  double loaded_seconds = 0;             // when libraries had stopped being loaded
  std::vector<double> import_seconds{};  // when Python had imported more modules, in order
  double last_busy_seconds = 0;
  double longest_idle_seconds = 0;
  bool has_ended = false;
  bool was_cut_short = false;  // we stopped watching it, or ended it
  std::map<std::string, PrintedLoss> losses{};
  Headroom headroom{};
  Coverage coverage{};
  Table<Point> population{};
  FindSurvivors survivors{};
};

Finding judge_progress(const Recording& recording);
Finding judge_printed_losses(const Recording& recording);
// `step_ms` is in order, and evenly spread in time.
Finding judge_step_times(std::span<const double> step_ms, const Case& measured);

// Adds the series, the speed and the checks.
void judge_watched(Recording recording, Case& watched);

// What the library knows of a step that it called, beside the series in its case.
struct Calls {
  Headroom headroom{};
  Coverage coverage{};
  FindSurvivors survivors{};
  bool is_python = false;
};
void judge_called(const Calls& calls, Case& called);

}  // namespace trainsoak
