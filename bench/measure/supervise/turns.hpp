#pragma once

#include "bench/measure/supervise/session.hpp"
#include "bench/verdicts/comparison.hpp"

// Timing two workers against each other while both are alive, which cancels whatever the machine does meanwhile.
namespace trainsoak {

// The logarithm of the aged worker's step time over a fresh one's. Empty if the machine is too noisy to tell, or no
// fresh one fits beside it.
std::optional<double> time_against_fresh(Session& aged, const Job& job, const Platform& platform, const Limits& limits);

// The same in two parts, for a GPU that admits one process. The aged worker ends between them.
std::vector<double> time_alone(Session& session, int turns = 24);
std::optional<double> time_against_fresh(std::span<const double> aged_alone, const Job& job, const Platform& platform,
                                         const Limits& limits);

// A step's milliseconds in a new worker with one thread. Only in a virtual machine, where cores can move, and only if
// that is quick.
std::optional<double> time_on_one_thread(const Case& soaked, const Job& job, Platform platform, const Limits& limits);

struct Side {
  const Job& job;
  const Platform& platform;
  Case& record;  // gets its time by layer, and to the first step, from the pairs
};

// Takes pairs until `speed` is clear or `seconds` are spent. `time_pair` gives the logarithm of now's time over the
// base's. `comparisons` is how many such checks share the run's chance of a false alarm.
void decide_by_pairs(PairedSpeed& speed, int comparisons, double seconds,
                     const std::function<double(bool is_base_first)>& time_pair);

// The `speed` check of `now` against `base`, from fresh pairs of workers.
Finding time_in_turns(const Side& base, const Side& now, const Limits& limits, int comparisons, double seconds);

// Times the control kernels in a CPU worker, for a case that has no worker of its own, and averages them into its
// figures. Leaves those as they are if the worker cannot run.
void note_machine_pace(Case& measured);

}  // namespace trainsoak
