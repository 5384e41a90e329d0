// Whatever NVIDIA's libraries answer, a run ends, keeps its result, and passes only if it was whole.
#include <set>
#include <sstream>

#include "tests/tools/simulated_gpu.hpp"

namespace trainsoak::testing {
namespace {

class GpuFailures : public EachWorker {
 protected:
  GpuFailures() {
    scratch_.write("all.json", R"({"batch": 4, "input": [8, 6, 6], "optimizer": {"type": "adamw"}, "layers": [
        {"type": "conv", "out": 8, "kernel": 3}, {"type": "conv", "out": 8, "kernel": 1, "name": "x"}, {"type": "matmul", "inputs": ["x", "x"]},
        {"type": "flatten"}, {"type": "fc", "out": 12}, {"type": "relu"}, {"type": "fc", "out": 3}]})");
  }

  // `refit` makes nearly every call again after its first cycle of eight steps, and capturing that cycle runs one more.
  static constexpr const char* kRun = "all.json --device cuda --scenario refit --steps 24";
  static constexpr const char* kMidRun = "--after-steps 10";

  // Those that a clean run makes once the troubles have begun.
  std::set<std::string> calls_made(const std::string& options) {
    EXPECT_EQ(run(kRun, options + " --trace trace"), 0);
    std::set<std::string> calls;
    std::istringstream lines(take_trace());
    for (std::string moment, kind, call; lines >> moment >> kind >> call;) {
      if (moment == "after" && kind == "call") calls.insert(call);
    }
    return calls;
  }

  void expect_no_pass(const std::string& call, const std::string& options) {
    SCOPED_TRACE(call + " " + options);
    const int status = run(kRun, std::format("--fail {} {} --trace trace", call, options));
    EXPECT_TRUE(has(take_trace(), "failed " + call));
    EXPECT_TRUE(status == 1 || status == 3) << status << "\n" << printed_;
    EXPECT_TRUE(result_.complete);
    // A launch's failure goes under the name of our kernel, and a refusal under that of what was refused.
    const bool is_launch = call == "cudaLaunchKernelExC";
    EXPECT_TRUE(printed_.contains(is_launch ? "(cudaError" : call) || printed_.contains("is no longer offered") ||
                (call == "cublasLtMatmulAlgoGetHeuristic" && printed_.contains("cuBLASLt has no algorithm")))
        << printed_;
    for (const Case& each : result_.cases) EXPECT_NE(each.status, Status::timeout);
  }

 private:
  std::string take_trace() {
    std::string text = read_file(scratch_ / "trace", 1);
    std::filesystem::remove(scratch_ / "trace");
    return text;
  }
};

TEST_P(GpuFailures, EachCallAtSetUp) {
  const std::set<std::string> calls = calls_made("");
  for (const std::string& call : calls) expect_no_pass(call, "");
  // The rest of the worker's imports give no status of their own, or are nvcc's.
  ASSERT_EQ(
      shell("nm -DuCj --without-symbol-versions workers/*cuda* | grep -E '^cu(da|blas|dnn)' | sed 's/_v2$//' | "
            "grep -vE 'LastError|LaunchKernel$|Error(Name|String)|Status(Name|String)|^(cudnn|cublasLt)Get.*Version'"),
      0);
  std::istringstream imports(printed_);
  for (std::string name; imports >> name;) EXPECT_TRUE(calls.contains(name)) << name << " was never made to fail";
}

TEST_P(GpuFailures, EachCallMidRun) {
  const std::set<std::string> calls = calls_made(kMidRun);
  EXPECT_GT(calls.size(), 45);
  for (const std::string& call : calls) {
    // What would be a reason to skip at set-up.
    const int unsupported = call.starts_with("cudnn")    ? 3000
                            : call.starts_with("cublas") ? 15
                            : call.starts_with("nvml")   ? 3
                                                         : 801;
    // NVML's last two calls have no earlier answer to contradict.
    const bool is_first_of_its_kind = call == "nvmlEventSetWait_v2" || call == "nvmlEventSetFree";
    expect_no_pass(call, is_first_of_its_kind ? kMidRun : std::format("{} --status {}", kMidRun, unsupported));
    EXPECT_GE(result_.cases.at(0).steps, 8) << call;
    EXPECT_FALSE(result_.cases.at(0).series.empty()) << call;
  }
}

TEST_P(GpuFailures, OnlyTheChoiceOfAnEngineMaySkip) {
  const std::string both = "tiny.json cnn.json --device cuda --launch direct --steps 60";
  EXPECT_EQ(run(both, "--fail cudnnBackendExecute --status 3000 --after-steps 90"), 1);
  EXPECT_EQ(result_.cases.at(1).status, Status::crashed);
  EXPECT_EQ(run(both, "--fail cudnnBackendExecute --status 3005"), 1);
  EXPECT_EQ(run(both, "--fail cublasLtMatmul --status 15"), 1);
  // The first six describe the convolution. Then come the heuristic and the plans.
  EXPECT_EQ(run(both, "--fail cudnnBackendFinalize --skip 6 --times 9999 --status 3000"), 0);
  EXPECT_TRUE(has(result_.cases.at(1).reason.value_or(""), "cuDNN has no engine"));
  for (const char* skip : {"6", "7"}) {
    EXPECT_EQ(run(both, std::format("--fail cudnnBackendFinalize --skip {} --status 5001", skip)), 1);
    EXPECT_TRUE(has(result_.cases.at(1).reason.value_or(""), "EXECUTION_FAILED_CUDA_DRIVER"));
  }
  EXPECT_EQ(run("tiny.json --device cuda --precision fp32,bf16 --steps 8", "--capability 75"), 0);
  EXPECT_TRUE(has(result_.cases.at(1).reason.value_or(""), "compute capability 8.0"));
}

TEST_P(GpuFailures, RunningOutOfMemoryIsNoCrash) {
  for (const char* failure : {"cudaMalloc --status 2", "cublasLtCreate --status 3", "cudnnCreate --status 4004"}) {
    EXPECT_EQ(run(kRun, std::format("--fail {}", failure)), 1);
    EXPECT_EQ(result_.cases.at(0).status, Status::out_of_memory) << failure;
  }
}

TEST_P(GpuFailures, AMonitorThatWasNeverAvailableCostsNoPass) {
  for (const char* failure :
       {"cuptiSubscribe --status 39", "nvmlDeviceGetPowerUsage --status 3", "nvmlDeviceGetTotalEccErrors --status 3"})
    EXPECT_EQ(run(kRun, std::format("--fail {} --times 9999", failure)), 0) << failure;
}

TEST_P(GpuFailures, ABrokenDriverIsNotAnAbsentGpu) {
  const std::string everywhere = "tiny.json --steps 8";
  // With 100, CUDA sees none of the GPUs that NVML does.
  for (const int status : {802, 803, 999, 100}) {
    EXPECT_EQ(run(everywhere, std::format("--fail cudaGetDeviceCount --times 99 --status {}", status)), 3);
    EXPECT_TRUE(has(result_.notes.at(0).summary, "use --device cpu"));
    EXPECT_EQ(result_.cases.at(0).verdict, Verdict::pass);
  }
  EXPECT_EQ(run(everywhere, "--driver 11080"), 3);
  EXPECT_EQ(run(everywhere + " --device cpu", "--driver 11080"), 0);
  EXPECT_EQ(judge("plan tiny.json", simulate("--fail cudaGetDeviceCount --times 99")), 0);
  for (const char* none : {"--gpus 0", "env CUDA_VISIBLE_DEVICES="}) {
    EXPECT_EQ(run(everywhere, none), 0);
    EXPECT_TRUE(has(printed_, "running on the CPU"));
  }
}

INSTANTIATE_TEST_SUITE_P(Simulated, GpuFailures, ::testing::Values(12, 13), worker_name);

}  // namespace
}  // namespace trainsoak::testing
