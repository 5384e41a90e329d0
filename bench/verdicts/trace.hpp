#pragma once

#include "bench/verdicts/leak_judge.hpp"

// Verdicts on a program that is not ours. It is sampled at any moment of a step, and it starts up and shuts down.
namespace trainsoak {

// Finer than a result's series, so that short teeth and a quick shut-down show.
constexpr size_t kTracePoints = 4096;

struct ProcessTrace {
  std::string title{};
  Table<Point> points{};
};

enum class Ending : uint8_t {
  goes_on,
  ended,    // the last samples may be of the program letting go
  unknown,  // a log, which may also run on before and after the program
};

// Judges `points` after leaving out start-up and shut-down, and with floors that suit the size of the program.
LeakJudge trace_judge(const Case& judged, std::span<const Point> points, const Headroom& headroom, Along axis,
                      Ending ending);

// Has a judge name the process that does most of the growing.
void blame_processes(LeakJudge& judge, std::span<const ProcessTrace> processes);

// Decay where no fresh process can be timed against the old one. `step_ms` is in order, and evenly spread in time.
Check judge_decay_unaided(const std::vector<double>& step_ms, const Case& judged);

// Leaves a case undecided if its memory could not be judged, however well its speed held.
void require_evidence(Case& judged);

}  // namespace trainsoak
