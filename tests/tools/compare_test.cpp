// `compare --command`. Steps sleep, so that they take the same time however busy the machine is.
#include "tests/tools/command.hpp"

namespace trainsoak::testing {
namespace {

class Commands : public Command {
 protected:
  static constexpr const char* kSteps = R"(--step-regex 'step (\d+)' --duration 1s)";

  Commands() {
    // train SECONDS FLOOR_OF_LOSS STEPS
    scratch_.write("train", R"sh(for i in $(seq ${3:-100000}); do
  sleep $1; echo "step $i loss $((100 / i / i + $2 * (i > 1)))"
done)sh");
  }

  int compare(const std::string& old_line, const std::string& new_line, const std::string& options = kSteps) {
    return judge(std::format("compare --command '{}' --command '{}' {}", old_line, new_line, options));
  }
};

TEST_F(Commands, ASlowerOneWithAnotherLossFailsAndItsLibrariesAreNamed) {
  for (const char* side : {"old", "new"}) {
    ASSERT_EQ(shell(std::format("mkdir -p {0}/bin {0}/lib/python3.12/site-packages/{{torch-2.{0},same-1}}.dist-info && "
                                "ln -s $(type -P bash) {0}/bin/python",
                                side)),
              0);
  }
  EXPECT_EQ(compare("old/bin/python train 0.01 5", "new/bin/python train 0.02 9 100000 secret",
                    kSteps + std::string(" --markdown text")),
            1);
  EXPECT_EQ(check(kSpeed).verdict, Verdict::fail);
  EXPECT_GT(check(kSpeed).change_percent, 30);
  EXPECT_EQ(check(kLearning).verdict, Verdict::fail);
  EXPECT_EQ(result_.cases.back().stack.libraries, (std::map<std::string, std::string>{{"torch", "2.new"}}));
  EXPECT_TRUE(printed_.ends_with(result_.conclusion.value() + "\n"));
  EXPECT_TRUE(has(read_file(scratch_ / "text", 1), "torch 2.old → 2.new"));
  EXPECT_FALSE(has(read_file(scratch_ / "out.json", 1), "secret"));
}

TEST_F(Commands, ThoseThatCannotShareOrPrintNoStepsRunWhole) {
  EXPECT_EQ(compare("flock -n lock bash train 0.02 5 12", "flock -n lock bash train 0.01 5 24"), 0);
  EXPECT_TRUE(has(check(kSpeed).summary, "could not run side by side"));
  EXPECT_EQ(compare("sleep 0.05", "sleep 0.1", ""), 1);
  EXPECT_TRUE(has(check(kSpeed).summary, "whole runs were timed"));
  EXPECT_EQ(compare("sleep 9", "sleep 9", "--duration 0.2s"), 3);
}

TEST_F(Commands, StepsThatSlowDownInOneRunAreNoFailure) {
  scratch_.write("tire", "for i in $(seq 999); do sleep $((100 + 2 * i))e-4; echo step $i; done");
  compare("bash train 0.05 5", "bash tire", R"(--step-regex 'step (\d+)' --duration 3s)");
  EXPECT_EQ(check(kDecay).verdict, Verdict::inconclusive);
  EXPECT_TRUE(has(check(kDecay).summary, "machine's drift"));
}

TEST_F(Commands, OneThatPrintsNoStepsOrGivesUpIsNoPass) {
  EXPECT_EQ(compare("bash train 0.02 5 20", "true"), 3);
  EXPECT_TRUE(has(check(kSpeed).summary, "the new command printed"));
  EXPECT_EQ(compare("sleep 99", "sleep 99", "--step-regex 'step (.)' --duration 0.05s"), 3);
  EXPECT_EQ(compare("bash train 0.02 5 40", "bash train 0.01 5 20"), 3);
  EXPECT_EQ(check("progress").verdict, Verdict::inconclusive);
}

TEST_F(Commands, AFailingOneShowsItsOutput) {
  EXPECT_EQ(compare("true", "echo broken; exit 4"), 1);
  EXPECT_EQ(result_.cases.back().status, Status::crashed);
  EXPECT_TRUE(has(printed_, "new| broken"));
  EXPECT_EQ(judge("compare --command true"), 2);
  EXPECT_EQ(judge("compare"), 2);
}

TEST_F(Commands, NothingIsLeftAfterAnInterruptOrAKill) {
  // The fourth start is the second of a pair, so the third is then stopped. Each has a child in a session of its own.
  scratch_.write("start", "echo $$ >>ids; setsid sleep 100 & echo $! >>ids; exec bash train 0.01 5");
  for (const auto& [signal, status] : {std::pair{"INT", 130}, {"KILL", 137}}) {
    EXPECT_EQ(shell(std::format(R"sh(: >ids; set -m; trainsoak compare --command 'sh start' --command 'sh start' {} &
until [ $(wc -l <ids) -ge 8 ]; do sleep 0.05; done; sleep 0.5; kill -{} -- -$!; wait $!; status=$?
for i in $(seq 50); do grep -qs '^State:.[^Z]' $(sed 's|.*|/proc/&/status|' ids) || exit $status; sleep 0.1; done)sh",
                                kSteps, signal)),
              status);
  }
}

}  // namespace
}  // namespace trainsoak::testing
