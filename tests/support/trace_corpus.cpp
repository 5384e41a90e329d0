#include "tests/support/trace_corpus.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "bench/base/hash.hpp"
#include "bench/verdicts/leaks.hpp"
#include "kernels/arithmetic.hpp"
#include "kernels/sampler.hpp"

namespace trainsoak::testing {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr double kCapacity = 81559;

}  // namespace

class Draw {
 public:
  explicit Draw(uint64_t seed) : seed_(seed) {}

  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(random_bits(seed_, count_++) >> 11) * 0x1p-53;
  }
  double scale(double low, double high) { return std::exp(between(std::log(low), std::log(high))); }
  double normal() { return std::sqrt(-2 * std::log(between(1e-12, 1))) * std::cos(between(0, 2 * std::numbers::pi)); }
  // Something that the program takes.
  double size() { return scale(600, 20000); }
  // The same, kept for good over the whole run.
  double leak() { return leaked = leak_size; }

 private:
  uint64_t seed_;
  uint64_t count_ = 0;

 public:
  int rows = static_cast<int>(scale(100, 4000));
  double base = scale(3000, 30000);
  double noise = between(0, 1) < 0.4 ? 0 : scale(1, 40);
  double block = std::array{1, 2, 20}.at(static_cast<size_t>(between(0, 3)));
  double leak_size = size();
  double leaked = 0;
};

namespace {

Shape operator+(const Shape& a, const Shape& b) {
  return [=](double t) { return a(t) + b(t); };
}

Shape ramp(double size, double from = 0, double to = 1) {
  return [=](double t) { return size * std::clamp((t - from) / (to - from), 0.0, 1.0); };
}

Shape jump(double size, double at) { return ramp(size, at, at + 1e-9); }
Shape hump(double size, double from, double length) { return jump(size, from) + jump(-size, from + length); }
Shape stairs(double size, double count) {
  return [=](double t) { return size / count * std::floor(t * count); };
}
Shape filling(double size, double time) {
  return [=](double t) { return -size * std::expm1(-t / time); };
}

Shape rises(double size, const std::vector<double>& moments) {
  return [=](double t) {
    return size * static_cast<double>(std::ranges::count_if(moments, [&](double at) { return at < t; })) /
           static_cast<double>(moments.size());
  };
}

std::vector<double> random_moments(Draw& d, int count, double until = 1) {
  std::vector<double> moments(count);
  for (double& moment : moments) moment = d.between(0, until);
  return moments;
}

// `tooth` goes over one period, from 0 to 1.
Shape periodic(Draw& d, double periods, const Shape& tooth) {
  return [=, phase = d.between(0, 1)](double t) { return tooth(std::fmod(t * periods + phase, 1)); };
}

double some_periods(Draw& d, double fewest) { return d.scale(fewest, std::max(d.rows / 12.0, fewest + 1)); }

// Released at uneven intervals, as by a garbage collector.
Shape collected(Draw& d, double size) {
  const double period = 1 / some_periods(d, 8);
  std::vector<double> moments{0};
  while (moments.back() < 1) moments.push_back(moments.back() + period * d.between(0.5, 1.5));
  return [=](double t) { return size * (t - *std::prev(std::ranges::upper_bound(moments, t))) / period; };
}

Shape scatter(Draw& d, double deviation) {
  return [&d, deviation](double) { return deviation * d.normal(); };
}
Shape sometimes(Draw& d, double chance, double size) {
  return [&d, chance, size](double) { return d.between(0, 1) < chance ? size * d.between(0.3, 1) : 0; };
}
// Samples that fall anywhere within a step.
Shape activations(Draw& d, double size) {
  return [&d, size](double) { return size * std::max(d.between(-0.4, 1), 0.0); };
}

Shape wander(Draw& d, double deviation) {
  return [&d, deviation, memory = std::exp(-1 / (d.rows * d.scale(0.002, 0.03))), level = d.normal()](double) mutable {
    return deviation * (level = memory * level + std::sqrt(1 - memory * memory) * d.normal());
  };
}

Shape jobs(Draw& d, const std::function<Shape()>& job) {
  std::vector<Shape> all(static_cast<size_t>(d.between(2, std::clamp(d.rows / 60.0, 2.0, 8.0))));
  std::ranges::generate(all, job);
  return [=, base = d.base](double t) {
    const double place = t * static_cast<double>(all.size());
    return std::fmod(place, 1) > 0.9 ? -base : all[static_cast<size_t>(place)](std::fmod(place, 1) / 0.9);
  };
}

}  // namespace

// clang-format off
std::vector<TraceFamily> leaking_families() {
  return {
      {"steady", [](Draw& d) { return ramp(d.leak()); }},
      {"speeding up", [](Draw& d) -> Shape { return [size = d.leak()](double t) { return size * t * t; }; }},
      {"one late dip", [](Draw& d) { return ramp(d.leak()) + hump(-d.base / 2, d.between(0.7, 0.95), d.scale(0.002, 0.08)); }},
      {"regular dips", [](Draw& d) { return ramp(d.leak()) + periodic(d, some_periods(d, 6), hump(-d.base / 2, 0, 0.08)); }},
      {"readings of zero", [](Draw& d) -> Shape { return [&d, leak = ramp(d.leak())](double t) { return d.between(0, 1) < 0.01 ? -d.base : leak(t); }; }},
      {"fills the card", [](Draw& d) { return ramp(d.leaked = kCapacity - 400 - d.base, 0, d.between(0.25, 0.9)); }},
      {"runs out and restarts", [](Draw& d) { return jobs(d, [&] { return ramp(d.leaked = kCapacity - 400 - d.base); }); }},
      {"restarted before it runs out", [](Draw& d) { return jobs(d, [&] { return ramp(d.leaked = d.scale(2000, 20000)); }); }},
      {"ten random rises", [](Draw& d) { return rises(d.leaked = d.scale(2000, 40000), random_moments(d, 10)); }},
      {"twenty random rises", [](Draw& d) { return rises(d.leaked = d.scale(2000, 40000), random_moments(d, 20)); }},
      {"five to eight epochs", [](Draw& d) { return stairs(d.leaked = d.scale(1500, 20000), std::floor(d.between(5, 9))); }},
      {"in large segments", [](Draw& d) { return stairs(d.leak(), d.scale(9, 200)); }},
      {"under noise", [](Draw& d) { return ramp(d.leak()) + scatter(d, d.leak() / d.between(8, 20) * std::min(d.rows / 800.0, 1.0)); }},
      {"under wandering noise", [](Draw& d) { return ramp(d.leak()) + wander(d, d.leak() / d.between(25, 60)); }},
      {"under activations", [](Draw& d) { d.rows = std::max(d.rows, 600); return ramp(d.leak()) + activations(d, d.size()); }},
      {"under spikes", [](Draw& d) { return ramp(d.leak()) + sometimes(d, 0.03, d.size()); }},
      {"under evaluations", [](Draw& d) { return ramp(d.leak()) + periodic(d, some_periods(d, 4), hump(d.size(), 0, 0.1)); }},
      {"under a sawtooth", [](Draw& d) { return ramp(d.leak()) + periodic(d, some_periods(d, 7), ramp(d.leak() * d.scale(0.1, 1))); }},
      {"under a collector", [](Draw& d) { return ramp(d.leak()) + collected(d, d.leak() * d.scale(0.05, 0.5)); }},
      {"growing peaks", [](Draw& d) -> Shape { d.rows = std::max(d.rows, 600); return [size = d.leak(), on = periodic(d, d.between(35, 60), hump(1, 0, 0.3))](double t) { return size * t * on(t); }; }},
      {"evaluations that need ever more", [](Draw& d) -> Shape { d.rows = std::max(d.rows, 2000); return [size = d.leak(), on = periodic(d, d.scale(10, 100), hump(1, 0, 0.07))](double t) { return size * (0.2 + t) * on(t); }; }},
      {"with one cache flush", [](Draw& d) { return ramp(d.leak()) + jump(-d.leak() * d.between(0.05, 0.3), d.between(0.3, 0.8)); }},
      {"after a start-up", [](Draw& d) { return ramp(d.leak()) + ramp(d.size(), 0, d.between(0.05, 0.3)); }},
      {"after a cache fills", [](Draw& d) { return ramp(d.leak()) + filling(d.size(), d.between(0.02, 0.1)); }},
      {"after a start-up peak", [](Draw& d) { return ramp(d.leak()) + hump(d.size(), 0.02, d.between(0.05, 0.25)); }},
      {"beside one jump", [](Draw& d) { return ramp(d.leak()) + jump(d.size(), d.between(0.2, 0.95)); }},
      {"after one release", [](Draw& d) { return ramp(d.leak()) + jump(-d.base / 3, d.between(0.1, 0.3)); }},
      {"starts late", [](Draw& d) { return ramp(d.leak(), d.between(0.4, 0.8)); }},
      {"with a pause", [](Draw& d) { const double at = d.between(0.3, 0.6); return ramp(d.leak() / 2, 0, at) + ramp(d.leak() / 2, at + 0.2); }},
      {"a short loop and its teardown", [](Draw& d) { return ramp(d.size(), 0, 0.3) + ramp(d.leak(), 0.3, d.between(0.85, 0.95)) + ramp(-d.leak(), 0.95); }},
      {"between idle ends", [](Draw& d) { return ramp(d.leak()) + hump(-d.base, -1, d.between(1, 1.2)) + jump(-kCapacity, d.between(0.7, 1)); }},
  };
}

std::vector<TraceFamily> healthy_families() {
  return {
      {"flat", [](Draw&) { return ramp(0); }},
      {"noise", [](Draw& d) { return scatter(d, d.scale(20, 700)); }},
      {"wandering noise", [](Draw& d) { return wander(d, d.scale(20, 700)); }},
      {"activations", [](Draw& d) { return activations(d, d.size()); }},
      {"spikes", [](Draw& d) { return sometimes(d, d.scale(0.003, 0.05), d.size()); }},
      {"dips", [](Draw& d) { return sometimes(d, d.scale(0.003, 0.05), -d.base); }},
      {"one jump", [](Draw& d) { return jump(d.size(), d.between(0, 1)); }},
      {"an early and a late jump", [](Draw& d) { return jump(d.size(), d.between(0, 0.3)) + jump(d.size(), d.between(0.4, 1)); }},
      {"a data set is loaded", [](Draw& d) { const double at = d.between(0.2, 0.75); return ramp(d.size(), at, at + d.between(0.01, 0.05)); }},
      {"one release", [](Draw& d) { return jump(-d.base / 2, d.between(0, 1)); }},
      {"shrinks", [](Draw& d) { return ramp(-d.base / 2); }},
      {"a pool settles", [](Draw& d) { return rises(d.size(), random_moments(d, 8, d.between(0.05, 0.3))); }},
      {"a pool meets ever rarer sizes", [](Draw& d) { const double last = d.between(0.2, 0.9); return rises(d.size(), {last / 81, last / 27, last / 9, last / 3, last}); }},
      {"a cache fills", [](Draw& d) { return ramp(d.size(), 0, d.between(0.05, 0.6)); }},
      {"a cache fills in blocks", [](Draw& d) -> Shape { return [all = stairs(d.size(), 40), end = d.between(0.1, 0.55)](double t) { return all(std::min(t / end, 1.0)); }; }},
      {"a cache fills ever more slowly", [](Draw& d) { return filling(d.size(), d.between(0.02, 0.15)); }},
      {"a cache and a late jump", [](Draw& d) { return ramp(d.size(), 0, d.between(0.1, 0.5)) + jump(d.size(), d.between(0.6, 1)); }},
      {"a start-up peak", [](Draw& d) { return hump(d.size(), 0.02, d.between(0.02, 0.3)); }},
      {"a list of losses", [](Draw& d) { return ramp(d.size(), 0, 0.2) + ramp(d.between(1, 30)); }},
      {"a sawtooth", [](Draw& d) { return periodic(d, some_periods(d, 4), ramp(d.size())); }},
      {"a slow sawtooth", [](Draw& d) { return periodic(d, d.between(3, 6), ramp(d.size())); }},
      {"a collector", [](Draw& d) { return collected(d, d.size()); }},
      {"evaluations", [](Draw& d) { return periodic(d, some_periods(d, 3), hump(d.size(), 0, d.between(0.05, 0.5))); }},
      {"evaluations that pile up results", [](Draw& d) { return periodic(d, some_periods(d, 4), ramp(d.size(), 0.8)); }},
      {"day and night", [](Draw& d) { return periodic(d, d.between(2.5, 8), [size = d.scale(100, 1000)](double t) { return size * std::sin(2 * std::numbers::pi * t); }); }},
      {"reserves the whole card", [](Draw& d) { return jump(0.97 * kCapacity - d.base, d.between(0, 0.05)); }},
      {"one job after another", [](Draw& d) { return jobs(d, [&] { return ramp(d.size(), 0, 0.1); }); }},
      {"between idle ends", [](Draw& d) { return hump(-d.base, -1, d.between(1, 1.2)) + jump(-kCapacity, d.between(0.7, 1)); }},
  };
}

std::vector<TraceFamily> faint_families() {
  return {
      {"steady", [](Draw& d) { return ramp(d.leaked = d.scale(10, 1000)); }},
      {"under noise", [](Draw& d) { return ramp(d.leaked = d.scale(10, 10000)) + scatter(d, 300); }},
      {"under a sawtooth", [](Draw& d) { return ramp(d.leaked = d.scale(10, 10000)) + periodic(d, some_periods(d, 4), ramp(3000)); }},
      {"after a cache fills", [](Draw& d) { return ramp(d.leaked = d.scale(10, 1000)) + filling(d.size(), d.between(0.02, 0.15)); }},
      {"in two to four segments", [](Draw& d) { return stairs(d.leak(), d.between(2, 4.5)); }},
  };
}
// clang-format on

JudgedTrace judge_trace(const TraceFamily& family, int seed) {
  Draw draw(hash_bytes(std::as_bytes(std::span(std::string_view(family.name))), seed));
  const Shape shape = family.make(draw);
  std::vector<Level> levels;
  for (int row = 0; row < draw.rows; ++row) {
    const double t = static_cast<double>(row) / draw.rows;
    const double held = std::clamp(draw.base + shape(t) + draw.noise * draw.normal(), 0.0, kCapacity);
    const double bytes = std::ceil(held / draw.block) * draw.block * kMebibyte;
    levels.push_back({t, bytes, bytes});
  }
  return {classify_trace(levels, {"", kWholeDeviceGauge, Resource::device, kLoggedFloor}, Sampling::log,
                         kCapacity * kMebibyte),
          draw.leaked * kMebibyte};
}

}  // namespace trainsoak::testing
