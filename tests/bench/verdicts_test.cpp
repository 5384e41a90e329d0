#include <cmath>

#include "bench/verdicts/baseline.hpp"
#include "bench/verdicts/comparison.hpp"
#include "bench/verdicts/soak_checks.hpp"
#include "bench/verdicts/suspects.hpp"
#include "tests/support/scratch.hpp"

namespace trainsoak::testing {
namespace {

Case measured(double step_ms = 10, double control_ms = 1) {
  return {.id = "net/cuda/fp32/steady",
          .host = "here",
          .device = "cuda:0",
          .settings = {.backend = "cuda", .batch = 64},
          .hardware = {"H100", int64_t{80} << 30},
          .stack = {kDefaultStack},
          .steps = 100,
          .step_ms = step_ms,
          .first_step_s = 0.1,
          .control_ms = control_ms,
          .exchange_ms = 0.01,
          .memory = {.planned_bytes = 100 << 20, .peak_rss_bytes = 200 << 20, .mapped_rss_bytes = 50 << 20},
          .layers = {{1, Pass::forward, "layer 1", "n=1,c=2,k=3", "eng1", 0, 8},
                     {7, Pass::weight_gradient, "layer 7, conv", "n=4,c=5,k=6", "eng65", 1024, step_ms - 8}}};
}

Case on_cpu(Case each) {
  each.settings.backend = "cpu";
  return each;
}

Case compared(const Case& base, Case now, std::optional<double> noise = {}) {
  put_checks(now, compare_cases(base, now, noise));
  return now;
}

Check check_of(const char* name, const Case& now, std::optional<double> noise = {}) {
  return *find_check(compared(measured(), now, noise), name);
}

TEST(SignedRank, MatchesTheTabulatedCriticalValues) {
  const std::vector<double> powers{1, 2, 4, 8, 16, 32, 64, 128, 256, 512};
  // For ten pairs the one-sided 1% critical value is 5, so the bound is the sixth lowest of the pairwise averages.
  EXPECT_EQ(signed_rank_estimate(powers, 0.01).low, 4);
  EXPECT_EQ(signed_rank_estimate(powers, 1.0 / 1024).low, 1);
  EXPECT_EQ(signed_rank_estimate(powers, 1.0 / 1025).low, -INFINITY);
  EXPECT_EQ(fewest_differences(1.0 / 1024), 10);
}

TEST(PairedSpeed, NeedsCertaintyAndSize) {
  const auto verdict = [](Estimate estimate) {
    return PairedSpeed{measured(), measured(), estimate, 9}.outcome().verdict();
  };
  EXPECT_EQ(verdict({0.05, 0.01, 0.09}), Verdict::fail);
  EXPECT_EQ(verdict({0.015, 0.01, 0.03}), Verdict::pass);
  EXPECT_EQ(verdict({0.05, -0.01, 0.09}), Verdict::inconclusive);
}

TEST(StoredSpeed, BlamesTheSoftwareOnlyForWhatTheControlDoesNotShare) {
  EXPECT_EQ(check_of("speed", measured(15)).verdict, Verdict::fail);
  EXPECT_EQ(check_of("speed", measured(12)).verdict, Verdict::inconclusive);
  EXPECT_EQ(check_of("speed", on_cpu(measured(12, 1.2))).verdict, Verdict::pass);
  EXPECT_EQ(check_of("speed", measured(10, 0.8)).verdict, Verdict::pass);
  EXPECT_EQ(check_of("speed", on_cpu(measured(30, 3))).verdict, Verdict::inconclusive);
  EXPECT_EQ(check_of("speed", measured(11)).verdict, Verdict::pass);
  EXPECT_EQ(check_of("speed", measured(11), 0.005).verdict, Verdict::fail);
  EXPECT_GT(check_of("speed", measured(10, 0.8)).detectable_percent.value_or(0),
            check_of("speed", measured()).detectable_percent.value_or(0));
}

TEST(StoredSpeed, FailsAGpuWhoseClockIsStuck) {
  const Check stuck = check_of("speed", measured(10.0 * 1980 / 1237, 1980.0 / 1237));
  EXPECT_EQ(stuck.verdict, Verdict::fail);
  EXPECT_NEAR(stuck.change_percent.value_or(0), 60, 0.1);
  EXPECT_TRUE(has(stuck.summary, "cuda:0 is itself slower"));
}

TEST(StoredSpeed, OfADirectLaunchBelongsToItsHostsProcessor) {
  Case base = measured();
  Case now = measured(20);
  now.hardware.host_processor = "slow";
  EXPECT_TRUE(same_hardware(base.hardware, now.hardware));  // as stored by 0.2.0
  base.hardware.host_processor = "fast";
  const Check speed = compare_cases(base, now).front();
  EXPECT_EQ(speed.verdict, Verdict::skipped);
  EXPECT_TRUE(has(speed.summary, "H100 launched from fast"));
}

TEST(StoredSpeed, IsUndecidedOnADisturbedMachine) {
  Case now = measured(20);
  now.neighbours = 1;
  EXPECT_EQ(check_of("speed", now).verdict, Verdict::inconclusive);
  now = measured();
  now.throttled = true;
  EXPECT_EQ(check_of("speed", now).verdict, Verdict::inconclusive);
}

TEST(StoredSpeed, IsUndecidedWhenTheCoresHaveMovedApartOrTogether) {
  const auto verdict = [](double step_ms, double exchange_ms) {
    Case now = measured(step_ms);
    now.exchange_ms = exchange_ms;
    return check_of("speed", now).verdict;
  };
  EXPECT_EQ(verdict(15.5, 0.025), Verdict::inconclusive);
  EXPECT_EQ(verdict(10.5, 0.025), Verdict::pass);
  EXPECT_EQ(verdict(30, 0.025), Verdict::fail);
  EXPECT_EQ(verdict(6.5, 0.004), Verdict::pass);
  EXPECT_EQ(verdict(10, 0.004), Verdict::inconclusive);
}

TEST(StoredSpeed, IsThenSettledOnOneThread) {
  const auto verdict = [](double step_ms, double exchange_ms, double one_thread_ms) {
    Case base = measured();
    base.one_thread_ms = 18;
    Case now = measured(step_ms);
    now.exchange_ms = exchange_ms;
    now.one_thread_ms = one_thread_ms;
    return find_check(compared(base, now), "speed")->verdict;
  };
  EXPECT_EQ(verdict(15.5, 0.03, 18), Verdict::pass);
  EXPECT_EQ(verdict(15.5, 0.03, 27), Verdict::fail);
  EXPECT_EQ(verdict(9.8, 0.003, 27), Verdict::fail);
  EXPECT_EQ(verdict(15.5, 0.01, 18), Verdict::fail);
}

TEST(StoredSpeed, OfUnchangedSoftwareOnAVirtualMachineIsSettledSoToo) {
  const auto verdict = [](double step_ms, double one_thread_ms, const char* build) {
    Case base = on_cpu(measured());
    base.one_thread_ms = 18;
    base.stack.files["libdnnl.so.3"] = "old";
    Case now = on_cpu(measured(step_ms));
    now.one_thread_ms = one_thread_ms;
    now.stack.files["libdnnl.so.3"] = build;
    return find_check(compared(base, now), kSpeed)->verdict;
  };
  EXPECT_EQ(verdict(14, 18, "old"), Verdict::pass);
  EXPECT_EQ(verdict(14, 25, "old"), Verdict::fail);
  EXPECT_EQ(verdict(14, 18, "new"), Verdict::fail);
  EXPECT_EQ(verdict(20, 18, "old"), Verdict::fail);
}

TEST(StoredSpeed, AllowsForALightNeighbourAndSaysSo) {
  const auto speed = [](double step_ms, double neighbours) {
    Case now = on_cpu(measured(step_ms));
    now.neighbours = neighbours;
    return *find_check(compared(on_cpu(measured()), now, 0.005), kSpeed);
  };
  EXPECT_EQ(speed(12, 0).verdict, Verdict::fail);
  EXPECT_EQ(speed(12, 0.1).verdict, Verdict::pass);
  EXPECT_GT(speed(12, 0.1).detectable_percent, 20);
  EXPECT_EQ(speed(15, 0.1).verdict, Verdict::fail);
}

TEST(StoredSpeed, IsSkippedWhereOnlyAWildlyVaryingMachineIsLeftToJudge) {
  const auto verdict = [](double step_ms, bool has_new_software) {
    Case now = compared(on_cpu(measured()), on_cpu(measured(step_ms)), 0.2);
    put_speed_verdict(on_cpu(measured()), std::nullopt, has_new_software, now);
    return find_check(now, kSpeed)->verdict;
  };
  EXPECT_EQ(verdict(11, false), Verdict::skipped);
  EXPECT_EQ(verdict(11, true), Verdict::inconclusive);
  EXPECT_EQ(verdict(16, false), Verdict::inconclusive);
}

TEST(StoredSpeed, InDoubtIsMeasuredUntilItRecoversOrTheDoubtEnds) {
  for (const bool recovers : {false, true}) {
    Case now = compared(measured(), measured(15));
    Suspects suspects(now.checks);
    suspects.doubt_speed(true);
    for (int i = 0; i < 9; ++i) suspects.take(compare_cases(measured(), measured(15)));
    EXPECT_TRUE(suspects.want_another());
    recovers ? suspects.take(compare_cases(measured(), measured())) : suspects.doubt_speed(false);
    EXPECT_FALSE(suspects.want_another());
    suspects.conclude();
    EXPECT_EQ(find_check(now, kSpeed)->verdict, recovers ? Verdict::pass : Verdict::fail);
  }
}

TEST(StoredSpeed, NamesTheLayerPassAndEngine) {
  Case now = measured(16);
  now.layers[1].implementation = "eng34";
  now.layers[1].workspace_bytes = 128 << 20;
  const Check check = check_of("speed", now);
  EXPECT_TRUE(has(check.summary,
                  "layer 7, conv, weight gradient: 4.0× slower, 100% of the change; engine eng65 → eng34; workspace 1 "
                  "KiB → 128 MiB"));
  EXPECT_TRUE(has(check.reproduce.value_or(""), "trainsoak layers --shape n=4,c=5,k=6 --device cuda:0"));
}

TEST(Suspects, FailOnlyWhenSeenEveryTime) {
  const auto verdict = [](const std::vector<double>& times) {
    Case first = compared(measured(), measured(times[0]));
    Suspects suspects(first.checks);
    for (size_t i = 1; suspects.want_another(); ++i) suspects.take(compare_cases(measured(), measured(times.at(i))));
    suspects.conclude();
    return find_check(first, "speed")->verdict;
  };
  EXPECT_EQ(verdict({10}), Verdict::pass);
  EXPECT_EQ(verdict({20, 20, 10}), Verdict::pass);
  EXPECT_EQ(verdict({12, 12, 12}), Verdict::fail);
}

TEST(Memory, FailsAboveOnePercentButNotForPagesOfFiles) {
  Case now = measured();
  now.memory.planned_bytes = 101 << 20;
  EXPECT_EQ(check_of("peak_memory", now).verdict, Verdict::pass);
  now.memory.planned_bytes = 102 << 20;
  EXPECT_EQ(check_of("peak_memory", now).verdict, Verdict::fail);
  now = measured();
  now.memory.peak_rss_bytes = 260 << 20;
  EXPECT_EQ(check_of("peak_memory", now).verdict, Verdict::fail);
  now.memory.mapped_rss_bytes = 110 << 20;
  EXPECT_EQ(check_of("peak_memory", now).verdict, Verdict::pass);
}

TEST(Hardware, OtherHardwareIsJudgedOnMemoryAloneAndOnlyWithTheSameEngines) {
  Case now = measured(99);
  now.hardware.mig_profile = "1g.10gb";
  now.memory.planned_bytes = 200 << 20;
  EXPECT_EQ(check_of("speed", now).verdict, Verdict::skipped);
  EXPECT_EQ(check_of("peak_memory", now).verdict, Verdict::fail);
  now.layers[0].implementation = "eng2";
  Result result{.complete = true, .cases = {now}};
  const Baseline baseline("default", {measured()}, false);
  baseline.compare(result.cases[0]);
  baseline.conclude(result);
  settle(result);
  EXPECT_EQ(result.verdict, Verdict::inconclusive);
}

TEST(Hardware, AGpuOfTheBaselineMustBeThere) {
  const auto notes = [](const std::string& host, const std::vector<PresentGpu>& gpus) {
    Result result;
    Baseline("default", {measured()}, false).require_gpus(result, host, backend_of(measured()), gpus);
    return result.notes.size();
  };
  EXPECT_EQ(notes("here", {}), 1);
  EXPECT_EQ(notes("here", {{measured().device, measured().hardware}}), 0);
  EXPECT_EQ(notes("elsewhere", {}), 0);
}

Case slowing(double step_growth, double control_growth) {
  Case soaked = measured();
  soaked.seconds = 60;
  for (int64_t i = 1; i <= 60; ++i) {
    const double share = static_cast<double>(i) / 60;
    soaked.series.push_back({i, 60 * share, 1 + step_growth * share, 0, 1 + control_growth * share});
  }
  return soaked;
}

Check decay_of(const Case& soaked, std::optional<double> aged_over_fresh) {
  return judge_decay({.measured = soaked, .aged_over_fresh = aged_over_fresh}).front();
}

TEST(Decay, IsTheSoftwaresOnlyIfAFreshProcessIsFaster) {
  EXPECT_EQ(decay_of(slowing(0.3, 0), 0.25).verdict, Verdict::fail);
  EXPECT_EQ(decay_of(slowing(0.3, 0), 0.25).cause, Cause::software);
  EXPECT_EQ(decay_of(slowing(0.3, 0), 0).verdict, Verdict::pass);
  EXPECT_EQ(decay_of(slowing(0.3, 0), {}).verdict, Verdict::inconclusive);
  EXPECT_EQ(decay_of(slowing(0.3, 0.3), {}).verdict, Verdict::pass);
  EXPECT_TRUE(needs_fresh_worker(slowing(-0.4, 0)));
  EXPECT_EQ(decay_of(slowing(-0.4, 0), 0.25).verdict, Verdict::fail);
  EXPECT_EQ(decay_of(slowing(0, 0), {}).verdict, Verdict::pass);
}

TEST(Hardware, AHostsMemoryIsNoPartOfIt) {
  Case now = on_cpu(measured(20));
  *now.hardware.memory_bytes /= 2;
  EXPECT_EQ(find_check(compared(on_cpu(measured()), now), kSpeed)->verdict, Verdict::fail);
}

TEST(StoredSpeed, NeverPassesOnAWideBoundAndNamesANewEngine) {
  for (const double step_ms : {5.0, 6.0, 7.0, 8.0, 9.0, 10.0}) {
    Case now = measured(step_ms);
    now.exchange_ms = 0.004;
    const Check check = check_of(kSpeed, now);
    EXPECT_TRUE(check.verdict != Verdict::pass || check.detectable_percent < 50) << step_ms;
  }
  Case now = measured(20);
  now.exchange_ms = 0.03;
  now.layers[1].implementation = "eng34";
  EXPECT_EQ(check_of(kSpeed, now).verdict, Verdict::fail);
  now.neighbours = 1;
  EXPECT_TRUE(has(check_of(kSpeed, now).summary, "eng65 → eng34"));
}

TEST(Throughput, SeesTheMeanAndTheTail) {
  const auto run = [](double mean_ms, double p99_ms, double neighbours) {
    Case each = on_cpu(measured());
    std::tie(each.steps, each.stepping_seconds, each.step_tails.p99_ms, each.neighbours) =
        std::tuple(1000, mean_ms, p99_ms, neighbours);
    return each;
  };
  const auto check = [&](const Case& now) { return compare_throughput(run(10.2, 12, 0), now); };
  EXPECT_EQ(check(run(11, 15, 0)).verdict, Verdict::pass);
  EXPECT_EQ(check(run(76, 110, 0)).verdict, Verdict::fail);
  EXPECT_EQ(check(run(11, 60, 0)).cause, Cause::suspect);
  EXPECT_EQ(check(run(14, 60, 0.2)).verdict, Verdict::pass);
  EXPECT_EQ(check(run(76, 110, 1)).verdict, Verdict::inconclusive);
}

TEST(Learning, FailsALossThatDivergesOrLeavesTheBasesCurve) {
  const auto run = [](double rate, int64_t steps) {
    Case each = measured();
    each.steps = steps;
    each.loss.first = 2.3;
    for (int64_t step = 10; step <= steps; step += 10)
      each.series.push_back({.step = step, .loss = 2.3 * std::exp(-rate * static_cast<double>(step))});
    return each;
  };
  const Case base = run(0.01, 1000);
  EXPECT_EQ(judge_loss(run(-0.01, 300)).verdict, Verdict::fail);
  EXPECT_EQ(judge_loss(run(0, 300)).verdict, Verdict::pass);
  EXPECT_EQ(judge_loss(run(0.012, 300), &base).verdict, Verdict::pass);
  Case stuck = run(0, 300);
  put_check(stuck, judge_loss(stuck, &base));
  EXPECT_EQ(stuck.checks.at(0).verdict, Verdict::fail);
  EXPECT_FALSE(unfit_to_accept(stuck));  // the change may be meant
}

TEST(Suspects, OfSpeedMustStandOutFromTheirOwnSpread) {
  Case first = compared(measured(), measured(11), 0);
  Suspects suspects(first.checks);
  for (const double step_ms : {13.0, 10.8}) suspects.take(compare_cases(measured(), measured(step_ms), 0));
  suspects.conclude();
  EXPECT_EQ(find_check(first, kSpeed)->verdict, Verdict::inconclusive);
}

}  // namespace
}  // namespace trainsoak::testing
