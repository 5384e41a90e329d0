// Naming the line that leaks, under `watch` and in the Python package.
#include <algorithm>

#include "tests/tools/command.hpp"

namespace trainsoak::testing {
namespace {

int line_ending_in(const std::filesystem::path& file, const std::string& comment) {
  const std::string text = read_file(file, 1);
  return static_cast<int>(std::ranges::count(text.substr(0, text.find(comment + "\n")), '\n')) + 1;
}

class Sites : public Command {
 protected:
  static constexpr const char* kStandIn = "PYTHONPATH=" TRAINSOAK_SOURCE "/tests/python/stand_in/site-packages";

  Sites() {
    std::filesystem::create_directory(scratch_ / "net");
    std::filesystem::copy(TRAINSOAK_SOURCE "/tests/python/leaks.py", scratch_ / "net");
  }

  int watch(const std::string& fault, const std::string& options = "") {
    return judge(std::format("watch {} -- python3 -B net/leaks.py {}", options, fault), kStandIn);
  }

  // Of the check that must have failed.
  LeakSite expect_line(const char* name, const std::string& fault) {
    EXPECT_EQ(check(name).verdict, Verdict::fail) << fault;
    const LeakSite site = check(name).sites ? check(name).sites->at(0) : LeakSite();
    EXPECT_EQ(site.file, "net/leaks.py") << fault;
    EXPECT_EQ(site.line, line_ending_in(scratch_ / "net/leaks.py", "# " + fault)) << fault;
    EXPECT_GT(site.share_percent, 50) << fault;
    return site;
  }
};

TEST_F(Sites, ABufferIsNamedAlsoInReportsAndWithNoPath) {
  EXPECT_EQ(watch("buffers", "--html page --junit junit --markdown text"), 1);
  EXPECT_EQ(expect_line(kHeapLeak, "buffers").function, "buffers");
  EXPECT_TRUE(has(read_file(scratch_ / "page", 1), R"(class="flame")"));
  for (const char* file : {"out.json", "page", "junit", "text"}) {
    EXPECT_TRUE(has(read_file(scratch_ / file, 1), "net/leaks.py:")) << file;
    EXPECT_FALSE(has(read_file(scratch_ / file, 1), scratch_.path().string())) << file;
  }
}

TEST_F(Sites, SmallObjectsArePartOfTheHeapAndMappingsOfResidentMemory) {
  EXPECT_EQ(watch("objects"), 1);
  expect_line(kHeapLeak, "objects");
  expect_line(kResidentLeak, "objects");
  EXPECT_EQ(watch("mappings"), 1);
  expect_line(kResidentLeak, "mappings");
}

TEST_F(Sites, FilesAndThreadsAreNamed) {
  EXPECT_EQ(watch("files"), 1);
  expect_line("leak.handles", "files");
  EXPECT_EQ(watch("threads"), 1);
  EXPECT_TRUE(expect_line("leak.handles", "threads").call.value_or("").starts_with("threading.py:"));
}

TEST_F(Sites, AForkedWorkerHasItsOwn) {
  EXPECT_EQ(watch("worker"), 1);
  expect_line(kHeapLeak, "buffers");
}

TEST_F(Sites, TensorsShowBeforeTheirPoolGrows) {
  EXPECT_EQ(watch("tensors"), 1);
  EXPECT_TRUE(expect_line(kDeviceLeak, "tensors").call.value_or("").starts_with("torch/__init__.py:"));
  EXPECT_EQ(watch("freed_tensors"), 0);
  EXPECT_EQ(check(kDeviceLeak).verdict, Verdict::pass);
}

TEST_F(Sites, NativeCodeHasItsFunctionAndLine) {
  EXPECT_EQ(judge("watch -- " TRAINSOAK_BUILD "/tests/watched-program heap >output"), 1);
  const LeakSite site = check(kHeapLeak).sites.value().at(0);
  EXPECT_EQ(site.function, "keep_block");
  EXPECT_EQ(site.line, line_ending_in(TRAINSOAK_SOURCE "/tests/support/watched_program.cpp", "// the leak"));
  EXPECT_GT(site.share_percent, 80);
}

class PythonSoak : public Sites {
 protected:
  int soak(const std::string& step, const std::string& options = "seconds=0.5") {
    scratch_.write("net/soak.py", std::format(R"(
import itertools, leaks, sys, trainsoak
counts = itertools.count()
try:
    report = trainsoak.soak(lambda: {}, {})
except trainsoak.SoakError as error:
    report = error.report
    print(type(error).__name__, error)
open("out.json", "w").write(report.json)
print("calls", next(counts))
sys.exit(report.verdict != "pass")
)",
                                              step, options));
    const int status = shell(std::format("{}:{}/python python3 -B net/soak.py", kStandIn, TRAINSOAK_BUILD));
    result_ = std::filesystem::exists(scratch_ / "out.json") ? load_result(scratch_ / "out.json") : Result();
    return status;
  }
};

TEST_F(PythonSoak, NamesEachKindOfLeakBeforeItDoesHarm) {
  for (const auto& [fault, name] : {std::pair{"buffers", kHeapLeak},
                                    {"objects", kHeapLeak},
                                    {"mappings", kResidentLeak},
                                    {"files", "leak.handles"},
                                    {"threads", "leak.handles"},
                                    {"tensors", kDeviceLeak}}) {
    EXPECT_EQ(soak(std::format("leaks.{}(next(counts))", fault)), 1);
    EXPECT_TRUE(has(printed_, "LeakError"));
    expect_line(name, fault);
  }
}

TEST_F(PythonSoak, GarbageAndABoundedWindowPass) {
  EXPECT_EQ(soak("leaks.healthy()"), 0);
  EXPECT_EQ(check(kHeapLeak).verdict, Verdict::pass);
}

TEST_F(PythonSoak, CountedStepsAreExactAndTooFewAreNoPass) {
  EXPECT_EQ(soak("leaks.buffers(next(counts))", "steps=300"), 1);
  EXPECT_TRUE(has(printed_, "calls 300"));
  EXPECT_NEAR(check(kHeapLeak).bytes_per_step.value_or(0), 30'000, 1000);
  expect_line(kHeapLeak, "buffers");
  EXPECT_EQ(soak("None", "steps=5"), 1);
  EXPECT_TRUE(has(printed_, "InconclusiveError"));
}

TEST_F(PythonSoak, WhatTheStepRaisesComesThrough) {
  EXPECT_EQ(soak("1 / (50 - next(counts))"), 1);
  EXPECT_TRUE(has(printed_, "ZeroDivisionError"));
  EXPECT_EQ(soak("(each for each in 'not run')"), 1);
  EXPECT_TRUE(has(printed_, "TypeError"));
}

TEST_F(PythonSoak, AChildProcessCounts) {
  EXPECT_EQ(soak("leaks.in_worker()"), 1);
  EXPECT_EQ(check(kResidentLeak).verdict, Verdict::fail);
}

}  // namespace
}  // namespace trainsoak::testing
