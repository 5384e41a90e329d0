#include <ranges>

#include "tests/tools/command.hpp"

namespace trainsoak::testing {
namespace {

class OpenCl : public Command {
 protected:
  static constexpr const char* kRun = "run tiny.json --device opencl --steps 200";

  void SetUp() override {
    if (std::string_view(TRAINSOAK_POCL).empty()) GTEST_SKIP() << "this build has no OpenCL worker, or no PoCL";
  }

  static std::string on_pocl(const std::string& fault = "") {
    return "OCL_ICD_VENDORS=" TRAINSOAK_POCL "/etc/OpenCL/vendors POCL_CACHE_DIR=" TRAINSOAK_BUILD
           "/tests/pocl-cache " +
           (fault.empty() ? "" : "LD_PRELOAD=" TRAINSOAK_BUILD "/tests/libfaulty-opencl.so " + fault + " ");
  }

  [[nodiscard]] std::vector<std::string> devices() const {
    return {std::from_range, std::views::transform(result_.cases, &Case::device)};
  }
};

TEST_F(OpenCl, RunsEveryScenarioAndSkipsWhatTheDeviceLacks) {
  ASSERT_EQ(judge("run tiny.json --device opencl --steps 200 --scenario all --precision fp32,fp16 --html page.html",
                  on_pocl()),
            0);
  ASSERT_EQ(result_.cases.size(), 10);
  for (const Case& each : result_.cases) {
    if (each.settings.precision == Precision::fp16) {
      EXPECT_TRUE(has(each.reason.value_or(""), "cl_khr_fp16"));
      continue;
    }
    EXPECT_EQ(find_check(each, "leak.device")->verdict, Verdict::pass) << each.id;
    EXPECT_EQ(find_check(each, "reference")->verdict, Verdict::pass) << each.id;
    EXPECT_GE(each.memory.peak_device_bytes, each.memory.planned_bytes);
    EXPECT_TRUE(each.stack.libraries.contains("clblast") && each.stack.driver);
  }
  EXPECT_EQ(shell("grep -q 'Device memory (OpenCL buffers)' page.html"), 0);
}

// Random shapes are small. These are unfolded in parts, and take CLBlast's other, padded way.
TEST_F(OpenCl, ProductsMatchTheReference) {
  EXPECT_EQ(judge("verify --device opencl --random 200 --shape n=9,c=32,k=4,h=64,w=64,filter=3,pad=1,groups=2 "
                  "--shape n=5,c=64,k=3,h=64,w=64,filter=3,pad=1,bias=1 --shape "
                  "n=3,c=256,k=256,h=32,w=32,filter=3,pad=1,groups=2 "
                  "--shape n=512,c=1024,k=512",
                  on_pocl()),
            0);
  EXPECT_EQ(std::ranges::count(result_.cases, Verdict::pass, &Case::verdict), 204);
}

TEST_F(OpenCl, ClblastsFaultyKernelIsAvoidedByName) {
  EXPECT_EQ(judge("verify --device opencl --shape n=3,c=18,k=22,h=7,w=7,filter=3,groups=2", on_pocl("FAULT_TILING=1")),
            0);
  EXPECT_TRUE(result_.cases.at(0).math.contains("clblast_fp32"));
}

TEST_F(OpenCl, ABufferThatIsNeverReleasedFailsWithItsRateAndLibrary) {
  EXPECT_EQ(judge(kRun, on_pocl("FAULT_LEAK=1000")), 1);
  EXPECT_EQ(check("leak.device").verdict, Verdict::fail);
  EXPECT_TRUE(has(check("leak.device").summary, "4.88 KiB a step"));  // five products
  EXPECT_TRUE(has(check("leak.device").summary, "libfaulty-opencl.so"));
}

TEST_F(OpenCl, AFailedEnqueueIsAResultWithTheCallsName) {
  std::string reasons;
  for (const int call : {500, 501, 502}) {
    EXPECT_EQ(judge(kRun, on_pocl(std::format("FAULT_ENQUEUE={}", call))), 1);
    EXPECT_EQ(result_.cases.at(0).status, Status::crashed);
    EXPECT_GT(result_.cases.at(0).steps, 0);
    reasons += result_.cases.at(0).reason.value_or("");
  }
  EXPECT_TRUE(has(reasons, "clEnqueueNDRangeKernel of "));
  EXPECT_TRUE(has(reasons, "CLBlastSgemmWithTempBuffer failed with status -5 (CL_OUT_OF_RESOURCES)"));
}

// PoCL's compiler takes over the signals.
TEST_F(OpenCl, ACrashIsStillReportedWithItsPlace) {
  EXPECT_EQ(judge(std::string(kRun) + " --inject crash", on_pocl()), 1);
  EXPECT_TRUE(has(result_.cases.at(0).reason.value_or(""), "Faults::strike"));
}

TEST_F(OpenCl, UnaskedItTakesGpusAloneAndMissesOneThatTheBaselineHad) {
  ASSERT_EQ(judge("run tiny.json --steps 40", on_pocl()), 0);
  EXPECT_EQ(devices(), std::vector<std::string>{"cpu"});
  scratch_.write("suite.json", R"({"groups": [{"device": "opencl", "workloads": ["tiny.json"]}]})");
  EXPECT_EQ(judge("run suite.json", on_pocl()), 3);
  EXPECT_TRUE(has(printed_, "need --device opencl"));
  ASSERT_EQ(judge("run tiny.json --steps 40", on_pocl("FAULT_GPU=1")), 0);
  EXPECT_EQ(devices(), (std::vector<std::string>{"opencl:0", "cpu"}));
  ASSERT_EQ(accept(), 0);
  EXPECT_NE(judge("run tiny.json --steps 40"), 0);
  EXPECT_TRUE(has(printed_, "baseline used opencl:0"));
}

TEST_F(OpenCl, ADeviceThatCannotTakeOurKernelsIsToldWhy) {
  EXPECT_EQ(shell(on_pocl("FAULT_NO_SPIRV=1") + "trainsoak doctor"), 0);
  EXPECT_TRUE(has(printed_, "lacks SPIR-V"));
  EXPECT_EQ(judge(kRun, on_pocl("FAULT_NO_SPIRV=1 FAULT_GPU=1")), 3);
  EXPECT_EQ(judge("run tiny.json --steps 40", on_pocl("FAULT_NO_SPIRV=1 FAULT_GPU=1")), 0);
  EXPECT_TRUE(has(printed_, "is passed over"));
  EXPECT_EQ(judge(kRun, "HOME=$PWD"), 3);  // where no conda environment is listed
  EXPECT_TRUE(has(printed_, "no OpenCL driver"));
  EXPECT_EQ(judge("run tiny.json --device opencl:1", on_pocl()), 3);
}

TEST_F(OpenCl, AStackSwapsClblastOrTheDriver) {
  ASSERT_EQ(
      shell("for s in good bad; do mkdir -p $s/lib; cp -L " TRAINSOAK_OPENCL_ROOT "/lib/libclblast.so.1 $s/lib; done"),
      0);
  EXPECT_EQ(judge("run tiny.json --steps 40 --stack good --stack bad", on_pocl("FAULT_SLOW=2")), 1);
  EXPECT_EQ(check("speed").verdict, Verdict::fail);
  EXPECT_EQ(check("numerics").verdict, Verdict::pass);
  EXPECT_EQ(judge("run tiny.json --steps 40 --stack " TRAINSOAK_POCL, on_pocl() + "OCL_ICD_VENDORS=/no-drivers"), 0);
  EXPECT_EQ(devices(), std::vector<std::string>{"opencl:0"});
  // That stack is now listed, and lends its driver.
  EXPECT_EQ(judge("run tiny.json --steps 40 --stack good", on_pocl() + "HOME=$PWD OCL_ICD_VENDORS=/no-drivers"), 0);
  scratch_.write("broken/own.icd", "libabsent.so");
  EXPECT_EQ(judge(kRun, "OCL_ICD_VENDORS=$PWD/broken"), 3);
  EXPECT_TRUE(has(printed_, "own.icd did not load"));
}

TEST_F(OpenCl, CompilingTripsNoWatchdogAndIsInNoFigureAndLayersAreTimed) {
  EXPECT_EQ(judge("run tiny.json --device opencl --steps 40 --watchdog 0.2s", on_pocl() + "POCL_CACHE_DIR=$PWD/empty"),
            0);
  const auto after_compiling = static_cast<double>(result_.cases.at(0).memory.peak_rss_bytes.value_or(0));
  ASSERT_EQ(judge(kRun, on_pocl()), 0);
  EXPECT_NEAR(static_cast<double>(result_.cases.at(0).memory.peak_rss_bytes.value_or(0)) / after_compiling, 1, 0.1);
  EXPECT_EQ(shell(on_pocl() +
                  "trainsoak layers --device opencl --shape n=2,c=4,k=4,h=8,w=8,filter=3 --benchmark_min_time=2x"),
            0);
  EXPECT_TRUE(has(printed_, "unfold, CLBlastSgemmWithTempBuffer"));
}

}  // namespace
}  // namespace trainsoak::testing
