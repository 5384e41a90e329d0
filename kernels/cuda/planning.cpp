#include "kernels/cuda/backend.hpp"
#include "kernels/cuda/convolution.hpp"
#include "kernels/cuda/products.hpp"
#include "kernels/errors.hpp"
#include "kernels/lowering/host_target.hpp"

namespace trainsoak::cuda {
namespace {

// An H100 SXM with 80 GB, from its published figures.
constexpr const char* kH100Profile = R"({"deviceVer": 900, "multiProcessorCount": 132, "warpSize": 32,
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024,
  "maxThreadsPerSM": 2048, "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
  "totalGlobalMem": 85017493504, "l2CacheSize": 52428800, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
  "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0, "driverVer": 13000,
  "memoryBusWidth": 5120, "deviceName": "NVIDIA H100 80GB HBM3"})";

class PlanningTarget final : public PlannedTarget<HostTarget> {
 public:
  PlanningTarget(const std::string& profile, const CompileOptions& options)
      : PlannedTarget(options.precision), convolutions_(profile, options.deterministic) {}

  // cuBLASLt answers nothing without a GPU.
  std::optional<Plan> plan(const Gemm& /*gemm*/) override { return Plan{"cuBLASLt, not asked", 0, {}}; }

  std::optional<Plan> plan(const Convolution& convolution) override {
    const auto [known, is_new] = plans_.try_emplace(convolution.description);
    if (is_new) known->second = convolutions_.candidates(convolution, 1);
    return known->second.empty() ? std::nullopt : std::optional(known->second.front());
  }

  void attach_thread() override { cannot_run(); }
  void enqueue(const Kernel& /*kernel*/) override { cannot_run(); }

 private:
  static void cannot_run() { throw Unsupported("a described GPU runs nothing"); }

  Convolutions convolutions_;
  std::map<std::string, std::vector<Plan>> plans_;
};

class PlanningBackend final : public Backend {
 public:
  explicit PlanningBackend(const std::string& profile) : profile_(profile == "h100" ? kH100Profile : profile) {
    try {
      const Convolutions trial(profile_, false);
    } catch (const DeviceError& error) {
      throw Unsupported(
          std::string("its cuDNN does not take the GPU's profile; save one with this cuDNN or a later one (") +
          error.what() + ")");
    }
  }

  DeviceDescription describe() override { return {.libraries = library_versions()}; }
  std::optional<std::string> lacks(Precision /*precision*/) override { return std::nullopt; }
  std::string planning_profile() override { return profile_; }
  std::unique_ptr<Target> make_target(const CompileOptions& options) override {
    return std::make_unique<PlanningTarget>(profile_, options);
  }

 private:
  std::string profile_;
};

}  // namespace

std::unique_ptr<Backend> make_planning_backend(const std::string& profile) {
  return std::make_unique<PlanningBackend>(profile);
}

}  // namespace trainsoak::cuda
