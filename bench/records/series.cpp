#include "bench/records/series.hpp"

#include <algorithm>

namespace trainsoak {
namespace {

// `share` is the later point's part of the samples.
void merge(Point& into, const Point& later, double share) {
  const auto blend = [&](auto column, auto combine) {
    if (later.*column) into.*column = into.*column ? combine(*(into.*column), *(later.*column)) : *(later.*column);
  };
  for (const auto mean : {&Point::step_ms, &Point::control_ms, &Point::exchange_ms, &Point::loss})
    blend(mean, [&](double a, double b) { return a + share * (b - a); });
  for (const Gauge& gauge : kGauges) {
    blend(gauge.low, std::ranges::min);
    blend(gauge.high, std::ranges::max);
  }
  blend(&Point::max_step_ms, std::ranges::max);
  blend(&Point::throttle_reasons, std::bit_or());
  blend(&Point::min_clock_mhz, std::ranges::min);
  blend(&Point::max_temperature_c, std::ranges::max);
  blend(&Point::max_power_watts, std::ranges::max);
}

}  // namespace

void Series::add(const Point& sample) {
  if (!points_.empty() && samples_in_last_point_ < samples_per_point_) {
    merge(points_.back(), sample, 1 / static_cast<double>(++samples_in_last_point_));
    return;
  }
  if (points_.size() == most_points_) {
    points_ = condensed(points_, most_points_ / 2);
    samples_per_point_ *= 2;
  }
  points_.push_back(sample);
  samples_in_last_point_ = 1;
}

Table<Point> condensed(std::span<const Point> points, size_t most_points) {
  const size_t count = std::min(points.size(), most_points);
  Table<Point> fewer;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = points.size() * i / count;
    fewer.push_back(points[first]);
    for (size_t next = first + 1; next < points.size() * (i + 1) / count; ++next)
      merge(fewer.back(), points[next], 1 / static_cast<double>(next - first + 1));
  }
  return fewer;
}

bool Gauge::is_in(std::span<const Point> points) const {
  return std::ranges::any_of(points, [&](const Point& point) { return (point.*low).has_value(); });
}

}  // namespace trainsoak
