#pragma once

#include "bench/probes/gpu_usage.hpp"
#include "bench/probes/host.hpp"
#include "bench/verdicts/programs.hpp"
#include "library/tracing.hpp"

namespace trainsoak {

// A user's step, and how to see what only its language holds.
struct Callee {
  const char* name;
  int (*step)(void* context);  // gives 0 to stop
  void* context;
  // Adds the heap, and whatever else it can count.
  std::function<void(Point&, Tracing&)> read;
  bool counts_heap;
  bool is_python = false;
};

// Calls a step in bursts, and samples the process between them.
class CallSoak {
 public:
  // `planned_steps` is 0 if time decides.
  CallSoak(Callee callee, int64_t planned_steps);

  // Both give false if the step asked to stop.
  bool run_until(const std::function<bool()>& is_done);
  // For the planned steps, or else for `seconds`. If a leak has shown by then, the last quarter is traced.
  bool run_for(double seconds);

  void start_tracing();
  [[nodiscard]] bool is_tracing() const { return tracing_.has_started(); }
  // The worst of the leak checks, so far.
  Verdict leak_verdict();
  Result result();

  [[nodiscard]] Ledger* ledger() const { return tracing_.ledger(); }
  [[nodiscard]] int64_t steps() const { return steps_; }
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] const Table<Point>& points() const { return series_.points(); }

 private:
  [[nodiscard]] int64_t next_burst() const;
  void sample(int64_t steps, double seconds);
  Case judged(const FindSurvivors& survivors);

  Callee callee_;
  int64_t planned_steps_;
  Result result_ = start_result("library");
  Case case_;
  Tracing tracing_;
  GpuUsage gpus_;
  NeighbourMeter neighbours_{[] { return 0; }};
  Series series_;
  Headroom headroom_;
  MemorySample memory_;
  int64_t steps_ = 0;
  int64_t first_traced_step_ = INT64_MAX;
  double seconds_ = 0;
  double step_ms_ = 0;
};

}  // namespace trainsoak
