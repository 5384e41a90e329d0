#pragma once

#include <sys/wait.h>

#include <print>

#include "bench/store/files.hpp"
#include "kernels/text.hpp"
#include "tests/support/scratch.hpp"

namespace trainsoak::testing {

// Runs the real program, as a user would, in a folder of its own that holds the small workload tiny.json.
class Command : public ::testing::Test {
 protected:
  static constexpr const char* kFaulty = "LD_PRELOAD=" TRAINSOAK_BUILD "/tests/libfaulty-onednn.so";

  Command() {
    scratch_.write("tiny.json", R"({"batch": 4, "input": [8], "optimizer": {"type": "adamw"},
        "layers": [{"type": "fc", "out": 12}, {"type": "relu"}, {"type": "fc", "out": 3}]})");
  }

  // Gives the exit status, and keeps all that was printed. No real GPU is visible.
  int shell(const std::string& script) {
    scratch_.write("script", std::format("export PATH={}/bin:$PATH TRAINSOAK_LOCKS=$PWD TRAINSOAK_CACHE=$PWD/cache "
                                         "TMPDIR=$PWD CUDA_VISIBLE_DEVICES= OCL_ICD_VENDORS=/no-drivers\n{}",
                                         TRAINSOAK_BUILD, script));
    // NOLINTNEXTLINE(bugprone-command-processor): these tests are shell scripts
    const int status = std::system(std::format("cd {} && bash script >printed 2>&1", scratch_.path().string()).c_str());
    printed_ = read_file(scratch_ / "printed", 16);
    return WEXITSTATUS(status);
  }

  // The same for one trainsoak command, whose result it keeps too.
  int judge(const std::string& arguments, const std::string& environment = "") {
    std::filesystem::remove(scratch_ / "out.json");
    const size_t end = std::min(arguments.find(" -- "), arguments.size());
    const int status = shell(
        std::format("{} trainsoak {} --json out.json{}", environment, arguments.substr(0, end), arguments.substr(end)));
    result_ = status == 2 ? Result() : load_result(scratch_ / "out.json");
    return status;
  }

  // Makes the last result the baseline, however busy this machine was.
  int accept() {
    for (Case& each : result_.cases) each.neighbours = 0;
    scratch_.write("accepted.json", to_json(result_));
    return shell("trainsoak baseline accept accepted.json");
  }

  // Of the last case.
  [[nodiscard]] Check check(const std::string& name) const {
    const Check* const found = result_.cases.empty() ? nullptr : find_check(result_.cases.back(), name);
    return found != nullptr ? *found : Check{.summary = "there is no such check"};
  }

  void TearDown() override {
    if (HasFailure()) std::print("The last command printed:\n{}", printed_);
  }

  Scratch scratch_;
  std::string printed_;
  Result result_;
};

}  // namespace trainsoak::testing
