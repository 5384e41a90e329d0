#pragma once

#include <cmath>
#include <set>

#include "bench/records/protocol.hpp"
#include "bench/records/series.hpp"
#include "bench/verdicts/growth.hpp"
#include "bench/verdicts/sites.hpp"
#include "bench/verdicts/thresholds.hpp"

// Turns the growth of whatever a case holds into checks, whoever took the samples.
namespace trainsoak {

// Finer than a result's series, so that short teeth and a quick shut-down show.
constexpr size_t kTracePoints = 4096;

// What is left for a leak to eat; NaN where that is not known.
struct Headroom {
  double host_bytes = NAN;
  double device_bytes = NAN;
  double files = NAN;
};

struct LeakSource {
  std::string title;
  Gauge gauge;
  Resource resource;
  double floor;                  // the least growth that matters
  bool is_logged_total = false;  // of a whole GPU

  [[nodiscard]] bool counts_bytes() const { return resource != Resource::file && resource != Resource::thread; }
};

// Growth is measured along steps, or else seconds, or else the rows of a log.
enum class Along : uint8_t { steps, seconds, rows };

enum class Sampling : uint8_t {
  between_steps,
  // At any moment:
  goes_on,
  ended,  // the last samples may be of the program letting go
  log,    // which may also run on before and after the program
};

struct ProcessTrace {
  std::string title{};
  Table<Point> points{};
};

// What could not be counted in a user's program.
struct Coverage {
  enum class Heap : uint8_t { counted, already_running, declined, other_allocator };

  Heap heap = Heap::counted;
  std::set<std::string> unprobed{};            // lasting processes whose heap was not counted
  std::optional<std::string> own_allocator{};  // one whose operator new does not go through malloc
  bool wants_cupti = false;
};

struct MemoryTrace {
  const Case& measured;
  std::span<const Point> points;
  Headroom headroom{};
  Along axis = Along::steps;
  Sampling sampling = Sampling::between_steps;
  // Who may be behind a leak.
  std::optional<std::span<const Site>> sites{};
  std::optional<std::span<const ProcessTrace>> processes{};
  Coverage coverage{};
  FindSurvivors survivors{};
  std::span<const Point> population{};  // the number of processes, as threads
  double least_floor = 0;               // of bytes
};

// leak.heap, leak.rss, leak.device and leak.handles.
std::vector<Finding> judge_leaks(const MemoryTrace& trace);
Finding judge_leak(const MemoryTrace& trace, const char* name, const LeakSource& source);

// After leaving out start-up and shut-down, and with a floor that suits the size of the program.
Growth classify_trace(Levels levels, const LeakSource& source, Sampling sampling, double capacity);

struct ChartedMemory {
  std::string title;
  Gauge gauge;
  const Check* check;  // may be null
};

// The kinds of memory in a case's series, the one that most needs looking at first.
std::vector<ChartedMemory> charted_memories(const Case& judged);

std::vector<Level> levels_of(std::span<const Point> points, const Gauge& gauge, Along axis);

}  // namespace trainsoak
