#pragma once

#include <span>

#include "bench/records/result.hpp"

namespace trainsoak {

// Samples in a bounded number of points, evenly spread. Neighbours are merged, and keep their extremes.
class Series {
 public:
  // What a result holds.
  static constexpr size_t kMostPoints = 256;

  explicit Series(size_t most_points = kMostPoints) : most_points_(most_points) {}

  void add(const Point& sample);
  [[nodiscard]] const Table<Point>& points() const { return points_; }

 private:
  size_t most_points_;
  Table<Point> points_;
  int64_t samples_per_point_ = 1;
  int64_t samples_in_last_point_ = 0;
};

Table<Point> condensed(std::span<const Point> points, size_t most_points = Series::kMostPoints);

// Something that a program holds, as a pair of columns.
struct Gauge {
  using Column = std::optional<int64_t> Point::*;
  Column low;
  Column high;

  void set(Point& point, std::optional<int64_t> value) const { point.*low = point.*high = value; }
  [[nodiscard]] bool is_in(std::span<const Point> points) const;
  bool operator==(const Gauge&) const = default;
};

constexpr Gauge kHeapGauge{&Point::heap_low, &Point::heap_high};
constexpr Gauge kRssGauge{&Point::rss_low, &Point::rss_high};
constexpr Gauge kCountedGauge{&Point::device_low, &Point::device_high};
constexpr Gauge kNvmlGauge{&Point::device_process_low, &Point::device_process_high};
constexpr Gauge kWholeDeviceGauge{&Point::whole_device_low, &Point::whole_device_high};
constexpr Gauge kTensorsGauge{&Point::tensors_low, &Point::tensors_high};
constexpr Gauge kFilesGauge{&Point::files_low, &Point::files_high};
constexpr Gauge kThreadsGauge{&Point::threads_low, &Point::threads_high};
constexpr std::array kGauges{kHeapGauge,        kRssGauge,     kCountedGauge, kNvmlGauge,
                             kWholeDeviceGauge, kTensorsGauge, kFilesGauge,   kThreadsGauge};

}  // namespace trainsoak
