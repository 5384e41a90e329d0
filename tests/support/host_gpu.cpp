#include "tests/support/host_gpu.hpp"

#include <cstring>
#include <queue>

#include "kernels/cuda/products.hpp"
#include "kernels/errors.hpp"
#include "kernels/lowering/host_target.hpp"
#include "tests/support/host_kernels.hpp"
#include "tests/support/host_products.hpp"

namespace trainsoak::testing {
namespace {

using namespace cuda;

constexpr int64_t kWorkspaceBytes = 1000;

template <class Record>
Plan plan_on_host(const Record& record) {
  return {"host", kWorkspaceBytes, [record](const Operands& operands) -> Call {
            return [record, operands] {
              std::memset(operands.workspace, 0xFF, kWorkspaceBytes);  // shows a workspace that overlaps a live tensor
              run_on_host(record, operands);
            };
          }};
}

class HostGpuTarget final : public PlannedTarget<HostTarget> {
 public:
  HostGpuTarget(const CompileOptions& options, bool fuses) : PlannedTarget(options), fuses_(fuses) {}

  std::vector<Plan> plans(const Gemm& gemm) override {
    if (!is_consistent(gemm)) throw DeviceError("the sizes or types of the " + gemm.description + " disagree");
    if (!fuses_ && gemm.epilogue != Epilogue::none) return {};
    return {plan_on_host(gemm)};
  }
  std::vector<Plan> plans(const Convolution& convolution) override { return {plan_on_host(convolution)}; }
  std::vector<Plan> plans(const Attention& /*attention*/) override { return {}; }
  [[nodiscard]] int64_t control_rows() const override { return 1; }
  void attach_thread() override {}

  Call prepare(const Kernel& kernel) override {
    return std::visit(
        [&](const auto& body) -> Call {
          return [kernel, layout = gpu::layout_of(body)] { run_on_host(kernel, layout, layout.blocks()); };
        },
        kernel);
  }

  // As late as it may be, which shows memory that was handed on too soon.
  void run_aside(const Call& launch) override { aside_.push(launch); }
  void join(int left) override {
    for (; std::ssize(aside_) > left; aside_.pop()) aside_.front()();
  }

  Call record(Call step) override {
    step();
    return step;
  }

 private:
  bool fuses_;
  std::queue<Call> aside_;
};

class HostGpu final : public Backend {
 public:
  explicit HostGpu(bool fuses) : fuses_(fuses) {}

  DeviceDescription describe() override { return {}; }
  std::optional<std::string> lacks(Precision /*precision*/) override { return std::nullopt; }
  std::unique_ptr<Target> make_target(const CompileOptions& options) override {
    return std::make_unique<HostGpuTarget>(options, fuses_);
  }

 private:
  bool fuses_;
};

}  // namespace

std::unique_ptr<Backend> make_host_gpu(bool fuses) { return std::make_unique<HostGpu>(fuses); }

}  // namespace trainsoak::testing
