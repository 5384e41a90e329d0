#pragma once

#include "bench/records/result.hpp"
#include "bench/verdicts/statistics.hpp"

// The checks of one case against another.
namespace trainsoak {

// The cause of a check that one more measurement could settle.
constexpr const char* kSuspect = "suspect";
// The same, but however often it is seen it does not fail: the machine could be behind it.
constexpr const char* kUnsettledMachine = "machine";

bool same_hardware(const Hardware& a, const Hardware& b);
// Whether a case may stand as a base: empty if so, else the reason.
std::optional<std::string> unfit_as_baseline(const Case& candidate);

// How far the same case strays from run to run on this machine, as the deviation of the logarithm of its time.
// Empty with too few earlier runs.
std::optional<double> run_to_run_noise(const Case& now, const std::vector<Case>& history);

// support, speed, peak_memory and startup. Across hardware only memory is judged, and only where it is comparable.
std::vector<Check> compare_cases(const Case& base, const Case& now, std::optional<double> noise = std::nullopt);
Check compare_startup(const Case& base, const Case& now);

// For a change measured at another time, with nothing to take turns with. All are logarithms of ratios. A margin
// too wide to be of use gives no pass, unless the user has `accepted` as much.
Verdict judge_stored_change(double change, double margin, double accepted = 0);

// Speed from workers that took turns. `estimate` is of the logarithm of the ratio.
Check judge_paired_speed(const Estimate& estimate, size_t pairs, const std::string& base_name, const Case& now = {});

// Adds to a failed check of speed or memory the layer and pass that did most of it, and a command that runs that alone.
// `machine_drift` is the logarithm of how much slower the machine was for `now`.
void explain_slowdown(const Case& base, const Case& now, double machine_drift, Check& check);
void explain_growth(const Case& base, const Case& now, double added_bytes, Check& check);
// `trainsoak COMMAND` for one layer, with the device, precision and stack of a case.
std::string layer_command(const std::string& command, const std::string& shape, const Case& of);

}  // namespace trainsoak
