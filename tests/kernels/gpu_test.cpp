#include <algorithm>
#if __has_include(<cupti.h>)
#include <cupti.h>
#endif

#include "bench/store/suites/selection.hpp"
#include "kernels/cuda/allocations.hpp"
#include "kernels/cuda/backend.hpp"
#include "layers/input.hpp"
#include "layers/trainer.hpp"
#include "tests/kernels/contract.hpp"

namespace trainsoak::testing {

std::vector<BackendUnderTest> backends_under_test() {
  const auto make = [] { return cuda::make_backend(0); };
  return {
      {"gpu_direct", make}, {"gpu_graph", make, {.replay_graph = true}}, {"gpu_autotuned", make, {.autotune = true}}};
}

namespace {

class DescribedH100 : public ::testing::TestWithParam<Precision> {
 protected:
  // Gives the number of passes that have one.
  static int count_engines(const Workload& workload, bool deterministic) {
    const Model model = build_model(workload, {{workload.batch}}, {}, 0);
    Trainer trainer(model, {.precision = GetParam(), .deterministic = deterministic},
                    *cuda::make_planning_backend("h100"));
    return static_cast<int>(std::ranges::count_if(trainer.program().launches(0), [](const LaunchInfo& launch) {
      return launch.implementation.starts_with("eng");
    }));
  }
};

TEST_P(DescribedH100, HasAnEngineForEveryBuiltInConvolutionAndAttention) {
  const bool fuses = GetParam() == Precision::bf16 || GetParam() == Precision::fp16;
  const std::map<std::string, int> passes{{"convnet", 5},    {"resnet18", 59}, {"mobilenet", 44},
                                          {"resnet50", 158}, {"unet", 38},     {"gpt-small", fuses ? 8 : 0}};
  // Determinism only leaves engines out, but attention has another graph without it.
  for (const auto& [name, count] : passes)
    EXPECT_EQ(count_engines(load_workload(name, {}), GetParam() != Precision::fp16), count) << name;
}

INSTANTIATE_TEST_SUITE_P(All, DescribedH100,
                         ::testing::Values(Precision::fp32, Precision::tf32, Precision::bf16, Precision::fp16),
                         [](const auto& tested) { return name_of(tested.param); });

TEST(AllocationCounter, FollowsSuccessfulDriverCallsAsCuptiReportsThem) {
#if __has_include(<cupti.h>)
  namespace abi = cuda::cupti;
  EXPECT_EQ((std::vector<uint32_t>{abi::kDriverDomain, abi::kMemAllocManaged, abi::kMemAllocAsync,
                                   abi::kMemAllocAsyncPerThread, abi::kMemAllocFromPool,
                                   abi::kMemAllocFromPoolPerThread, abi::kMemFreeAsync, abi::kMemFreeAsyncPerThread}),
            (std::vector<uint32_t>{
                CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged,
                CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync, CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz,
                CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync, CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz,
                CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync, CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz}));
  cuda::AllocationCounter counter("no-such-library");
  EXPECT_FALSE(counter.read().allocated);
  const auto report = [&](CUpti_CallbackId call, const void* parameters, CUresult result = CUDA_SUCCESS) {
    CUpti_CallbackData data{};
    data.functionParams = parameters;
    data.functionReturnValue = &result;
    for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
      data.callbackSite = site;
      counter.on_driver_call(call, &data);
    }
  };
  CUdeviceptr address = 0x1000;
  const cuMemAlloc_v2_params allocation{&address, 300};
  report(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, &allocation);
  address = 0x2000;
  report(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, &allocation, CUDA_ERROR_OUT_OF_MEMORY);
  CUmemGenericAllocationHandle handle = 0x1000;
  const cuMemCreate_params creation{&handle, 50, nullptr, 0};
  report(CUPTI_DRIVER_TRACE_CBID_cuMemCreate, &creation);
  const cuMemFree_v2_params release{0x1000};
  report(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, &release);
  EXPECT_EQ(counter.read().allocated, 50);
  EXPECT_EQ(counter.read().allocated_peak, 350);
  size_t pitch = 16;
  const cuMemAllocPitch_v2_params rows{&address, &pitch, 10, 2, 4};
  report(CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2, &rows);
  const cuMemRelease_params ending{handle};
  report(CUPTI_DRIVER_TRACE_CBID_cuMemRelease, &ending);
  EXPECT_EQ(counter.read().allocated, 32);
#else
  GTEST_SKIP() << "this toolkit has no cupti.h";
#endif
}

}  // namespace
}  // namespace trainsoak::testing
