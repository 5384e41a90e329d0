// What `watch` makes of a program, from recordings, so that no verdict here depends on the machine's pace.
#include "bench/verdicts/programs.hpp"

#include "bench/probes/host.hpp"
#include "bench/verdicts/comparison.hpp"
#include "tests/support/scratch.hpp"

namespace trainsoak::testing {
namespace {

constexpr int64_t kBlock = 32 << 10;
constexpr int64_t kSize = 40 << 20;

// 1,000 steps, with a sample after every third.
struct Program {
  std::function<void(int64_t, Point&)> hold = [](int64_t, Point&) {};
  std::function<double(int64_t)> step_seconds = [](int64_t) { return 0.01; };
  bool prints_steps = true;
  std::optional<double> neighbours = 0;
  int64_t last_printed = 1000;
  std::function<void(Recording&)> amend = [](Recording&) {};

  [[nodiscard]] Case watched() const {
    Recording recording{.has_ended = true, .headroom = {.host_bytes = 1e9}};
    if (prints_steps) recording.steps.emplace();
    Case judged = foreign_case("program", kWatched);
    for (int64_t step = 1; step <= 1000; ++step) {
      const double seconds = recording.last_busy_seconds += step_seconds(step);
      if (prints_steps && step <= last_printed) recording.steps->add(seconds, step);
      if (step % 3 != 0) continue;
      Point& point = recording.points.emplace_back(Point{.seconds = seconds});
      kHeapGauge.set(point, kSize);
      kRssGauge.set(point, kSize);
      kFilesGauge.set(point, 4);
      hold(step, point);
      judged.memory.peak_rss_bytes = std::max(judged.memory.peak_rss_bytes, point.rss_high);
    }
    recording.processes = {{"program (process 7)", recording.points}};
    judged.neighbours = neighbours;
    amend(recording);
    judge_watched(recording, judged);
    return judged;
  }
};

TEST(Recordings, ALeakHasItsRateProcessAndDeadline) {
  EXPECT_EQ(Program().watched().verdict, Verdict::pass);
  const Case watched =
      Program{[](int64_t step, Point& point) { kHeapGauge.set(point, kSize + step * kBlock); }}.watched();
  const Check& leak = *find_check(watched, kHeapLeak);
  EXPECT_EQ(leak.verdict, Verdict::fail);
  EXPECT_NEAR(leak.bytes_per_step.value_or(0), kBlock, kBlock / 100.0);
  EXPECT_NEAR(leak.seconds_until_exhausted.value_or(0), 1e9 / (100 * kBlock), 5);
  EXPECT_EQ(leak.process, "program (process 7)");
}

TEST(Recordings, AFlatHeapDoesNotOverruleGrowingResidentMemory) {
  const Case watched = Program{.hold = [](int64_t step, Point& point) { kRssGauge.set(point, kSize + step * kBlock); },
                               .prints_steps = false}
                           .watched();
  EXPECT_EQ(watched.verdict, Verdict::fail);
  EXPECT_EQ(find_check(watched, kHeapLeak)->verdict, Verdict::pass);
  EXPECT_NEAR(find_check(watched, kResidentLeak)->bytes_per_second.value_or(0), 100 * kBlock, kBlock);
  EXPECT_FALSE(find_check(watched, kResidentLeak)->bytes_per_step);
}

TEST(Recordings, SlowImportsAreStartUpAndALateOneHidesNothing) {
  const auto verdict = [](const std::vector<double>& imports) {
    const auto grow = [](int64_t step, Point& point) {
      kHeapGauge.set(point, kSize + std::min<int64_t>(step, 750) * kBlock);
    };
    const auto note = [&](Recording& recording) { recording.import_seconds = imports; };
    return Program{.hold = grow, .prints_steps = false, .amend = note}.watched().verdict;
  };
  EXPECT_EQ(verdict({0.1, 1, 2.5, 4, 5, 6.5, 7.5}), Verdict::pass);
  EXPECT_NE(verdict({0.1, 0.5, 7.5}), Verdict::pass);
}

TEST(Recordings, ProcessesAreSaidToPileUpOnlyIfTheyDo) {
  const auto says_so = [](int64_t more) {
    const auto amend = [&](Recording& recording) {
      recording.processes.clear();
      for (const Point& point : recording.points)
        recording.population.push_back(
            {.seconds = point.seconds, .threads_low = 3 + more * std::lround(*point.seconds)});
    };
    const auto grow = [](int64_t step, Point& point) { kHeapGauge.set(point, kSize + step * kBlock); };
    return has(find_check(Program{.hold = grow, .amend = amend}.watched(), kHeapLeak)->summary, "pile up");
  };
  EXPECT_TRUE(says_so(2));
  EXPECT_FALSE(says_so(0));
}

TEST(Recordings, ALongShutDownHidesNoLeak) {
  const auto hold = [](int64_t step, Point& point) {
    kRssGauge.set(point, kSize + (step < 820 ? step : -900) * 10'000);
  };
  const Case watched = Program{.hold = hold, .prints_steps = false}.watched();
  EXPECT_NEAR(find_check(watched, kResidentLeak)->bytes_per_second.value_or(0), 1e6, 1e5);
}

TEST(Recordings, OpenFilesAreCounted) {
  const Case watched = Program{[](int64_t step, Point& point) { kFilesGauge.set(point, step / 10); }}.watched();
  EXPECT_EQ(watched.verdict, Verdict::fail);
  EXPECT_NEAR(find_check(watched, "leak.handles")->handles_per_step.value_or(0), 0.1, 0.005);
}

TEST(Recordings, SlowingStepsFailUnlessTheMachineWasBusy) {
  Program slowing{.step_seconds = [](int64_t step) { return 0.01 + 1e-5 * static_cast<double>(step); }};
  EXPECT_EQ(find_check(slowing.watched(), kDecay)->verdict, Verdict::fail);
  slowing.neighbours = 1000;
  EXPECT_EQ(find_check(slowing.watched(), kDecay)->verdict, Verdict::inconclusive);
}

TEST(Recordings, ASawtoothPassesByItselfAndFailsAgainstItsFixedTwin) {
  Case watched = Program{[](int64_t step, Point& point) {
                   kHeapGauge.set(point, kSize + step % 80 * (512 << 10));
                   kRssGauge.set(point, point.heap_low);
                 }}.watched();
  EXPECT_EQ(watched.verdict, Verdict::pass);
  EXPECT_NEAR(find_check(watched, kHeapLeak)->period_steps.value_or(0), 80, 2);
  EXPECT_NEAR(find_check(watched, kHeapLeak)->sawtooth_bytes.value_or(0), 39 << 20, 2 << 20);
  put_checks(watched, compare_cases(Program().watched(), watched));
  EXPECT_EQ(find_check(watched, kPeakMemory)->verdict, Verdict::fail);
  EXPECT_TRUE(find_check(watched, kPeakMemory)->sawtooth_bytes);
  EXPECT_EQ(find_check(watched, kSpeed)->verdict, Verdict::pass);
}

TEST(Recordings, OtherWorkAfterTheStepsHidesNoLeakInThem) {
  const auto leak = [](int64_t step, Point& point) {
    kHeapGauge.set(point, kSize + std::min<int64_t>(step, 300) * kBlock);
  };
  EXPECT_EQ((Program{.hold = leak, .last_printed = 300}.watched().verdict), Verdict::fail);
  EXPECT_EQ(Program{.last_printed = 300}.watched().verdict, Verdict::pass);
}

TEST(Recordings, StepsThatTakeTwiceAsLongFailAndAPauseDoesNot) {
  const auto verdict = [](double (*seconds)(int64_t)) { return Program{.step_seconds = seconds}.watched().verdict; };
  EXPECT_EQ(
      verdict([](int64_t step) { return (0.01 + 1e-5 * static_cast<double>(step)) * (step / 150 == 3 ? 1.3 : 1); }),
      Verdict::fail);
  EXPECT_EQ(verdict([](int64_t step) { return step < 600 ? 0.01 : 0.02; }), Verdict::fail);
  EXPECT_EQ(verdict([](int64_t step) { return step < 600 ? 0.01 : 0.014; }), Verdict::pass);
  EXPECT_EQ(verdict([](int64_t step) { return step % 330 == 0 ? 4 : 0.01; }), Verdict::pass);
}

TEST(Recordings, APrintedLossMustEndFinite) {
  const auto verdict = [](std::initializer_list<const char*> lines) {
    Recording recording;
    for (const char* line : lines) note_losses(line, 1, recording.losses);
    return judge_printed_losses(recording).verdict;
  };
  EXPECT_EQ(verdict({"{'train/loss': 0.5}", "{'train/loss': nan}"}), Verdict::fail);
  EXPECT_EQ(verdict({"Loss=tensor(inf)"}), Verdict::fail);
  EXPECT_EQ(verdict({"loss/train: 1", "loss/train: nan"}), Verdict::fail);
  EXPECT_EQ(verdict({"loss nan", "loss 0.4 best_loss inf loss_scale inf", "loss info follows"}), Verdict::pass);
  EXPECT_EQ(verdict({"lossless"}), Verdict::skipped);
}

}  // namespace
}  // namespace trainsoak::testing
