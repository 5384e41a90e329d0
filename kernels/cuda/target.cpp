#include "kernels/cuda/target.hpp"

#include <algorithm>

#include "kernels/cuda/autotune.hpp"
#include "kernels/cuda/convolution.hpp"
#include "kernels/cuda/gemm.hpp"
#include "kernels/cuda/launch.hpp"
#include "kernels/cuda/products.hpp"
#include "kernels/errors.hpp"

namespace trainsoak::cuda {
namespace {

constexpr int kAutotuneCandidates = 12;

int64_t bytes_of(const Matrix& matrix) { return matrix.rows * matrix.columns * size_of(matrix.type); }

class GpuTarget final : public PlannedTarget<Target> {
 public:
  GpuTarget(int ordinal, const CompileOptions& options, TunedChoices& choices)
      : PlannedTarget(options.precision), ordinal_(ordinal), options_(options), choices_(choices) {
    std::ranges::generate(marks_, make_event);
  }

  GpuTarget(const GpuTarget&) = delete;
  GpuTarget& operator=(const GpuTarget&) = delete;
  ~GpuTarget() override { cudaSetDevice(ordinal_); }

  std::optional<Plan> plan(const Gemm& gemm) override {
    const int64_t bias_bytes = std::max(gemm.d.rows, gemm.d.columns) * size_of(gemm.d.type);
    return choose(gemms_, gemm, {bytes_of(gemm.a), bytes_of(gemm.b), bytes_of(gemm.d), bias_bytes});
  }

  std::optional<Plan> plan(const Convolution& convolution) override {
    // A model without convolutions pays for no cuDNN handle.
    if (!convolutions_) convolutions_.emplace(stream_.get(), options_.deterministic);
    const int64_t size = size_of(convolution.type);
    return choose(*convolutions_, convolution,
                  {convolution.x.elements() * size, convolution.w.elements() * size, convolution.y.elements() * size});
  }

  std::byte* allocate_arena(int64_t bytes) override {
    arena_ = allocate(bytes);
    return static_cast<std::byte*>(arena_.get());
  }

  void fill(std::byte* device, int64_t bytes, uint8_t value) override {
    attach_thread();
    check(cudaMemsetAsync(device, value, bytes, stream_.get()), "cudaMemsetAsync");
    wait();
  }

  void upload(std::byte* device, std::span<const std::byte> host) override {
    attach_thread();
    check(cudaMemcpyAsync(device, host.data(), host.size(), cudaMemcpyHostToDevice, stream_.get()), "cudaMemcpyAsync");
    wait();
  }

  void download(const std::byte* device, std::span<std::byte> host) override {
    attach_thread();
    check(cudaMemcpyAsync(host.data(), device, host.size(), cudaMemcpyDeviceToHost, stream_.get()), "cudaMemcpyAsync");
    wait();
  }

  void attach_thread() override { check(cudaSetDevice(ordinal_), "cudaSetDevice"); }

  void enqueue(const Kernel& kernel) override {
    check(launch(kernel, stream_.get()), std::visit([](const auto& body) { return body.kName; }, kernel));
  }

  Call record(Call step) override {
    cudaGraphExec_t executable = graphs_.emplace_back(record_graph(stream_.get(), step)).get();
    return [this, executable] { check(cudaGraphLaunch(executable, stream_.get()), "cudaGraphLaunch"); };
  }

  // The control takes an estimated 0.2 ms on an H100, in which the host queues about eight launches.
  [[nodiscard]] int head_start(int launches) const override { return 1 + launches / 8; }
  void mark(int slot) override { check(cudaEventRecord(marks_.at(slot).get(), stream_.get()), "cudaEventRecord"); }
  float milliseconds_to(int slot) override { return milliseconds_between(marks_.at(slot - 1), marks_.at(slot)); }

 private:
  void wait() { check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize"); }

  template <class Library, class Record>
  std::optional<Plan> choose(const Library& library, const Record& record, std::array<int64_t, 4> operand_bytes) {
    const auto [known, is_new] = plans_.try_emplace(record.description);
    if (!is_new) return known->second;
    const std::vector<Plan> plans = library.candidates(record, options_.autotune ? kAutotuneCandidates : 1);
    if (plans.empty()) return std::nullopt;
    if (!options_.autotune) return known->second = plans.front();
    std::string& winner = choices_[record.description + (options_.deterministic ? ", deterministic" : "")];
    if (winner.empty()) winner = plans[fastest_plan(plans, operand_bytes, stream_.get())].name;
    const auto chosen = std::ranges::find(plans, winner, &Plan::name);
    if (chosen == plans.end()) throw DeviceError(winner + " is no longer offered for the " + record.description);
    return known->second = *chosen;
  }

  int ordinal_;
  CompileOptions options_;
  TunedChoices& choices_;
  // Destroyed from the bottom up: graphs before the plans they launch, and those before their handles.
  Stream stream_ = make_stream();
  Allocation arena_;
  std::array<Event, kLongestBurst + 1> marks_;
  Gemms gemms_{stream_.get()};
  std::optional<Convolutions> convolutions_;
  std::map<std::string, std::optional<Plan>> plans_;
  std::vector<GraphExecutable> graphs_;
};

}  // namespace

std::unique_ptr<Target> make_gpu_target(int ordinal, const CompileOptions& options, TunedChoices& choices) {
  check(cudaSetDevice(ordinal), "cudaSetDevice");
  return std::make_unique<GpuTarget>(ordinal, options, choices);
}

}  // namespace trainsoak::cuda
