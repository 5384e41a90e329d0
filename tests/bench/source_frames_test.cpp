#include "bench/probes/source_frames.hpp"

#include <gtest/gtest.h>

#include <filesystem>

namespace trainsoak::testing {
namespace {

using Owner = SourceFrame::Owner;

TEST(SourceFrames, KeepNoPathOfTheMachine) {
  const std::vector<SourceFrame> frames = python_frames({
      {"/home/someone/venv/lib/python3.12/site-packages/torch/nn/functional.py", "linear", 1},
      {"/home/someone/conda/lib/python3.12/json/decoder.py", "decode", 2},
      {"/home/someone/elsewhere/helper.py", "help", 3},
      {std::filesystem::current_path() / "net/train.py", "evaluate", 4},
  });
  EXPECT_EQ(frames[0].file, "torch/nn/functional.py");
  EXPECT_EQ(frames[1].file, "json/decoder.py");
  EXPECT_EQ(frames[2].file, "helper.py");
  EXPECT_EQ(frames[3].file, "net/train.py");
  EXPECT_EQ(frames[1].owner, Owner::library);
  EXPECT_EQ(frames[2].owner, Owner::user);
}

TEST(SourceFrames, AnInstalledProgramIsTheUsersOwn) {
  const std::vector<SourceFrame> frames = python_frames({
      {"/v/lib/python3.12/site-packages/numpy/core.py", "zeros", 1},
      {"/v/lib/python3.12/site-packages/trainer/loop.py", "step", 2},
      {"/v/bin/trainer", "<module>", 3},
  });
  EXPECT_EQ(frames[0].owner, Owner::library);
  EXPECT_EQ(frames[1].owner, Owner::user);
}

TEST(SourceFrames, AFunctionsTitleHasNoArguments) {
  EXPECT_EQ(function_title("_ZN3net5Cache3addIiEEvT_"), "net::Cache::add");
  EXPECT_EQ(function_title("_Znwm"), "operator new");
  EXPECT_EQ(function_title("main"), "main");
}

}  // namespace
}  // namespace trainsoak::testing
