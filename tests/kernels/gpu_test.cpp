#include <algorithm>
#if __has_include(<cupti.h>)
#include <cupti.h>
#endif

#include "bench/store/suites/built_in.hpp"
#include "kernels/cuda/allocations.hpp"
#include "kernels/cuda/backend.hpp"
#include "layers/input.hpp"
#include "layers/trainer.hpp"
#include "tests/kernels/contract.hpp"
#include "tests/support/layer_cases.hpp"

namespace trainsoak::testing {

std::vector<BackendUnderTest> backends_under_test() {
  const auto make = [] { return cuda::make_backend(0); };
  return {
      {"gpu_direct", make}, {"gpu_graph", make, {.replay_graph = true}}, {"gpu_autotuned", make, {.autotune = true}}};
}

namespace {

class DescribedH100 : public ::testing::TestWithParam<Precision> {
 protected:
  // Gives the number of convolution passes.
  static int expect_engines(const Workload& workload, bool deterministic) {
    SCOPED_TRACE(workload.name);
    const Model model = build_model(workload, {{workload.batch}}, {}, 0);
    Trainer trainer(model, {.precision = GetParam(), .deterministic = deterministic},
                    *cuda::make_planning_backend("h100"));
    const auto engines = std::ranges::count_if(trainer.program().launches(0), [](const LaunchInfo& launch) {
      return launch.implementation.starts_with("eng");
    });
    EXPECT_EQ(engines, std::ranges::count_if(model.graph.steps[0].operations, [](const Operation& operation) {
                const auto* product = operation.as<Product>();
                return product != nullptr && !product->shape.is_fully_connected();
              }));
    return static_cast<int>(engines);
  }
};

TEST_P(DescribedH100, HasAnEngineForEveryBuiltInConvolution) {
  for (const bool deterministic : {false, true}) {
    int passes = 0;
    for (const auto& [name, text] : built_in_workloads)
      passes += expect_engines(parse_workload(text, name), deterministic);
    EXPECT_EQ(passes, 5 + 59 + 44 + 158 + 38);  // convnet, resnet18, mobilenet, resnet50 and unet
  }
}

TEST_P(DescribedH100, HasAnEngineForEveryLayerCase) {
  for (const LayerCase& layer_case : layer_cases()) expect_engines(layer_case.workload(), true);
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
