#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace trainsoak {

// The least and the most of something held, from position x until the next level.
struct Level {
  double x = 0;
  double low = 0;
  double high = 0;
};

using Levels = std::span<const Level>;

constexpr int kFewestLevels = 16;

struct Growth {
  // In rising order of weight. Those from `flat` to `plateau` are harmless, and those from `few_rises` to
  // `near_capacity` leave a doubt.
  enum class Shape : uint8_t {
    too_short,
    flat,
    sawtooth,
    jump,
    plateau,
    few_rises,
    stopped,
    slowing,
    near_capacity,
    leak
  };
  Shape shape = Shape::too_short;
  double size = 0;  // of the growth, or the height of the teeth
  // For each unit of x: the median of the slopes, and the range of the middle four fifths of them.
  double rate = 0;
  double rate_low = 0;
  double rate_high = 0;
  double since = 0;  // where a leak is first seen
  double until = 0;  // the end of what was judged
  bool starts_late = false;
  bool fills_up = false;       // it was judged up to where it met the capacity
  double detectable_rate = 0;  // if harmless: a steady leak that was added to the samples, and failed
  double needed_length = 0;    // if in doubt: a run this long would tell
  // Of teeth that come evenly; else 0.
  double tooth_height = 0;
  double period = 0;

  [[nodiscard]] bool is_harmless() const { return shape >= Shape::flat && shape <= Shape::plateau; }
};

// The one rule for every trace; docs/verdicts.md explains it. Growth under `floor` does not matter.
Growth classify_growth(Levels levels, double floor, double capacity = NAN);

struct Sawtooth {
  std::vector<Level> troughs{};
  // Both 0 unless the teeth come at even intervals that the samples resolve.
  double height = 0;
  double period = 0;
};

// A tooth ends in a fall of half the deepest one, which must be over `floor`.
Sawtooth find_sawtooth(Levels levels, double floor);

}  // namespace trainsoak
