#include "bench/verdicts/growth.hpp"

#include <algorithm>
#include <cmath>

#include "bench/measure/supervise/recorder.hpp"
#include "bench/verdicts/leaks.hpp"
#include "kernels/sampler.hpp"
#include "tests/support/scratch.hpp"

namespace trainsoak::testing {
namespace {

using Shape = Growth::Shape;
using Curve = std::function<double(double)>;

constexpr double kFloor = 4096;

// Over x from 0 to 1000.
Growth classify(const Curve& curve, int samples = 200) {
  std::vector<Level> levels;
  for (int i = 1; i <= samples; ++i) {
    const double x = 1000.0 * i / samples;
    levels.push_back({x, 1e6 + curve(x), 1e6 + curve(x)});
  }
  return classify_growth(levels, kFloor);
}

double noise(uint64_t seed, double x) { return random_unit(seed, static_cast<uint64_t>(x)); }

TEST(Growth, FindsALeakAndItsRate) {
  const std::vector<Curve> leaks{[](double x) { return 64 * x; },
                                 [](double x) { return 64 * x + 2000 * noise(1, x); },
                                 [](double x) { return std::floor(64 * x / 1024) * 1024; },
                                 [](double x) { return 64 * x + 1e3 * std::fmod(x, 25); },
                                 [](double x) { return 64 * x + 1e5 * std::min(x, 300.0); },
                                 [](double x) { return 64 * x + (x > 600 ? 1e7 : 0); }};
  for (size_t i = 0; i < leaks.size(); ++i) {
    const Growth growth = classify(leaks[i]);
    EXPECT_EQ(growth.shape, Shape::leak) << i;
    EXPECT_NEAR(growth.rate, 64, 6.4) << i;
    EXPECT_TRUE(growth.rate_low <= 64.01 && 63.99 <= growth.rate_high) << i;
  }
}

TEST(Growth, FindsALeakThatStartsLate) {
  for (const double start : {300, 500, 700, 850}) {
    const Growth growth = classify([&](double x) { return 200 * std::max(x - start, 0.0); });
    EXPECT_EQ(growth.shape, Shape::leak) << start;
    EXPECT_NEAR(growth.rate, 200, 1) << start;
    EXPECT_GE(growth.since, start - 30);
  }
}

TEST(Growth, NamesTheHarmlessLookAlikes) {
  EXPECT_EQ(classify([](double) { return 0; }).shape, Shape::flat);
  EXPECT_EQ(classify([](double x) { return 1e6 * std::min(x, 80.0); }).shape, Shape::flat);
  EXPECT_EQ(classify([](double x) { return x > 900 ? 1e8 : 0; }).shape, Shape::jump);
  EXPECT_EQ(classify([](double x) { return 1e4 * std::min(x, 600.0); }).shape, Shape::plateau);
  EXPECT_EQ(classify([](double x) { return 1e4 * std::min(x, 750.0); }).shape, Shape::stopped);
  EXPECT_EQ(classify([](double x) { return 1e8 * -std::expm1(-x / 150); }).shape, Shape::plateau);
  EXPECT_EQ(classify([](double x) { return 1e4 * std::fmod(x, 90); }).shape, Shape::sawtooth);
  EXPECT_EQ(classify([](double x) { return 1e8 * -std::expm1(-x / 400); }).shape, Shape::slowing);
  EXPECT_EQ(classify([](double x) { return 1e4 * x; }, kFewestLevels - 1).shape, Shape::too_short);
}

TEST(Growth, SamplesThatCouldShowNoLeakAreNoPass) {
  std::vector<Level> levels(30);
  for (int i = 0; i < 30; ++i) levels[i] = {i < 15 ? i : (i < 23 ? 500.0 + i : 1000.0 + i), 1e9, 1e9};
  EXPECT_EQ(classify_growth(levels, kFloor).shape, Shape::too_short);
}

TEST(Growth, NoNoiseOrLevelSawtoothIsALeak) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const double period = 20 + 380 * noise(seed, 0);
    const double phase = period * noise(seed, 1);
    EXPECT_NE(classify([&](double x) { return 1e4 * std::fmod(x + phase, period); }).shape, Shape::leak) << seed;
    EXPECT_NE(classify([&](double x) { return 1e6 * noise(seed, x); }).shape, Shape::leak) << seed;
  }
}

TEST(Recorder, StaysBoundedAndKeepsTheExtremes) {
  Recorder recorder({}, false);
  for (int64_t i = 0; i < 20000; ++i) {
    const bool is_odd = i == 12345;
    recorder.add({.step_ms = {2, is_odd ? 900.0 : 2.0, 2}, .samples = 30},
                 {.heap = 192 * i, .rss = is_odd ? 777777 : 1000}, {}, 0.006);
  }
  Case soaked;
  recorder.fill(soaked);
  EXPECT_LE(soaked.series.size(), Series::kMostPoints);
  EXPECT_EQ(soaked.steps, 60000);
  EXPECT_NEAR(soaked.samples_per_s.value_or(0), 5000, 5);
  EXPECT_EQ(soaked.step_tails.max_ms, 900);
  EXPECT_EQ(std::ranges::max(soaked.series, {}, &Point::rss_high).rss_high, 777777);
  EXPECT_EQ(judge_leaks({soaked, soaked.series}).front().bytes_per_step, 64);
}

TEST(Recorder, CountsAModelThatIsGoneInThePeak) {
  Recorder recorder({}, false);
  recorder.add({.step_ms = {1}, .device_with_model = DeviceMemory{.whole_device = 900}},
               {.device = {.whole_device = 700}}, {.process_bytes = 500}, 1);
  EXPECT_EQ(recorder.peak_device_bytes(), 700);
}

// Each source grows by its bytes a step, or is unavailable.
Check device_check(std::optional<int64_t> cupti, std::optional<int64_t> nvml, int64_t whole,
                   std::optional<bool> is_alone = {}) {
  Case soaked{.settings = {.backend = "cuda"}, .steps = 1000, .seconds = 1, .alone_on_gpu = is_alone};
  for (int64_t step = 10; step <= 1000; step += 10) {
    Point& point = soaked.series.emplace_back(Point{step});
    if (cupti) point.device_low = *cupti * step;
    if (nvml) point.device_process_low = *nvml * step;
    point.whole_device_low = whole * step;
  }
  put_checks(soaked, judge_worker_leaks({soaked,
                                         {.device_bytes = 1e9},
                                         {{Resource::device, 1 << 30, "libcudnn_graph.so.9", "cudnnBackendExecute"}}}));
  return *find_check(soaked, kDeviceLeak);
}

TEST(DeviceLeak, IsOursIfAFigureOfOursGrowsOrNobodyElseIsThere) {
  const Check inside = device_check(1000, 0, 0);
  EXPECT_EQ(inside.verdict, Verdict::fail);
  EXPECT_EQ(inside.library, "libcudnn_graph.so.9");
  EXPECT_EQ(inside.seconds_until_exhausted, 1000);
  EXPECT_EQ(device_check(0, 1 << 20, 1 << 20).verdict, Verdict::fail);
  EXPECT_EQ(device_check(0, 0, 1 << 20).verdict, Verdict::pass);
  EXPECT_TRUE(has(device_check(0, 0, 1 << 20).summary, "another process"));
  EXPECT_EQ(device_check(0, {}, 1 << 20).verdict, Verdict::inconclusive);
  EXPECT_EQ(device_check(0, {}, 1 << 20, true).verdict, Verdict::fail);
  EXPECT_EQ(device_check(0, 0, 1 << 20, true).verdict, Verdict::fail);
  EXPECT_TRUE(has(device_check({}, {}, 0).summary, "CUPTI is unavailable"));
}

}  // namespace
}  // namespace trainsoak::testing
