#include "tests/support/host_gpu.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "kernels/cuda/products.hpp"
#include "kernels/cuda/threads.hpp"
#include "kernels/errors.hpp"
#include "kernels/lowering/codec.hpp"
#include "kernels/lowering/host_target.hpp"

namespace trainsoak::testing {
namespace {

using namespace cuda;

constexpr int64_t kWorkspaceBytes = 1000;

void require(bool holds, const char* rule) {
  if (!holds) throw DeviceError(rule);
}

std::vector<float> load(const void* data, int64_t elements, DataType type, bool tf32 = false) {
  require(reinterpret_cast<uintptr_t>(data) % 256 == 0, "operands are aligned to 256 bytes");
  std::vector<float> values = decode({static_cast<const std::byte*>(data), size_t(elements * size_of(type))}, type);
  if (tf32 && type == DataType::f32) {
    for (float& value : values) value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0xFFFFE000);
  }
  return values;
}

void store(const std::vector<float>& values, void* data, DataType type) {
  std::ranges::copy(encode(values, type), static_cast<std::byte*>(data));
}

void execute(const Gemm& gemm, const Operands& operands) {
  const int64_t m = gemm.d.rows;
  const int64_t n = gemm.d.columns;
  const int64_t k = gemm.a.transposed ? gemm.a.rows : gemm.a.columns;
  require(gemm.a.rows * gemm.a.columns == m * k && (gemm.b.transposed ? gemm.b.columns : gemm.b.rows) == k &&
              gemm.b.rows * gemm.b.columns == k * n,
          "the sizes agree");
  require(gemm.a.type == gemm.b.type && (gemm.d.type == gemm.a.type || gemm.d.type == DataType::f32),
          "the types agree");
  const auto element = [](const Matrix& matrix, const std::vector<float>& values, int64_t row, int64_t column) {
    return matrix.transposed ? values[row * matrix.rows + column] : values[column * matrix.rows + row];
  };
  const std::vector<float> a = load(operands.data[0], m * k, gemm.a.type, gemm.tf32);
  const std::vector<float> b = load(operands.data[1], k * n, gemm.b.type, gemm.tf32);
  const bool adds_bias = gemm.epilogue == Epilogue::bias || gemm.epilogue == Epilogue::relu_bias;
  const bool rectifies = gemm.epilogue == Epilogue::relu || gemm.epilogue == Epilogue::relu_bias;
  const std::vector<float> bias = adds_bias ? load(operands.data[3], m, gemm.d.type) : std::vector<float>(m);
  std::vector<float> d(m * n);
  for (int64_t i = 0; i < m * n; ++i) {
    float sum = bias[i % m];
    for (int64_t inner = 0; inner < k; ++inner)
      sum += element(gemm.a, a, i % m, inner) * element(gemm.b, b, inner, i / m);
    d[i] = rectifies ? std::fmax(sum, 0.0F) : sum;
  }
  store(d, operands.data[2], gemm.d.type);
  if (gemm.epilogue != Epilogue::bias_gradient) return;
  std::vector<float> sums(n);
  const std::vector<float> exact_b = load(operands.data[1], k * n, gemm.b.type);
  for (int64_t i = 0; i < k * n; ++i) sums[i / k] += element(gemm.b, exact_b, i % k, i / k);
  store(sums, operands.data[3], gemm.d.type);
}

// Calls visit(x offset, w offset, y offset) for every multiplication of the convolution, going by dims and strides.
template <class Visit>
void for_each_term(const Convolution& conv, size_t axis, std::array<int64_t, 3> at, const Visit& visit) {
  if (axis < conv.x.dims.size()) {
    for (int64_t out = 0; out < conv.y.dims[axis]; ++out) {
      for (int64_t tap = 0; tap < conv.w.dims[axis]; ++tap) {
        const int64_t in = out * conv.stride[axis - 2] - conv.padding[axis - 2] + tap * conv.dilation[axis - 2];
        if (in < 0 || in >= conv.x.dims[axis]) continue;
        for_each_term(
            conv, axis + 1,
            {at[0] + in * conv.x.strides[axis], at[1] + tap * conv.w.strides[axis], at[2] + out * conv.y.strides[axis]},
            visit);
      }
    }
    return;
  }
  const int64_t group_in = conv.w.dims[1];
  const int64_t group_out = conv.y.dims[1] / (conv.x.dims[1] / group_in);
  for (int64_t n = 0; n < conv.x.dims[0]; ++n) {
    for (int64_t k = 0; k < conv.y.dims[1]; ++k) {
      for (int64_t c = 0; c < group_in; ++c) {
        visit(at[0] + n * conv.x.strides[0] + (k / group_out * group_in + c) * conv.x.strides[1],
              at[1] + k * conv.w.strides[0] + c * conv.w.strides[1],
              at[2] + n * conv.y.strides[0] + k * conv.y.strides[1]);
      }
    }
  }
}

void execute(const Convolution& conv, const Operands& operands) {
  require(conv.x.dims.size() == 4 || conv.x.dims.size() == 5, "a convolution has two or three axes");
  const std::array sizes{conv.x.elements(), conv.w.elements(), conv.y.elements()};
  const size_t result = conv.pass == Pass::forward ? 2 : static_cast<size_t>(conv.pass == Pass::weight_gradient);
  std::array<std::vector<float>, 3> values;
  for (size_t i = 0; i < 3; ++i) {
    values.at(i) = i == result ? std::vector<float>(sizes.at(i))
                               : load(operands.data.at(i), sizes.at(i), conv.type, conv.tensor_cores);
  }
  auto& [x, w, y] = values;
  for_each_term(conv, 2, {}, [&](int64_t at_x, int64_t at_w, int64_t at_y) {
    if (conv.pass == Pass::forward) y[at_y] += x[at_x] * w[at_w];
    if (conv.pass == Pass::data_gradient) x[at_x] += y[at_y] * w[at_w];
    if (conv.pass == Pass::weight_gradient) w[at_w] += x[at_x] * y[at_y];
  });
  store(values.at(result), operands.data.at(result), conv.type);
}

template <class Record>
Plan plan_on_host(const Record& record) {
  return {"host", kWorkspaceBytes, [record](const Operands& operands) -> Call {
            return [record, operands] {
              std::memset(operands.workspace, 0xFF, kWorkspaceBytes);  // shows a workspace that overlaps a live tensor
              execute(record, operands);
            };
          }};
}

class HostGpuTarget final : public PlannedTarget<HostTarget> {
 public:
  HostGpuTarget(Precision precision, bool fuses) : PlannedTarget(precision), fuses_(fuses) {}

  std::optional<Plan> plan(const Gemm& gemm) override {
    if (!fuses_ && gemm.epilogue != Epilogue::none) return std::nullopt;
    return plan_on_host(gemm);
  }
  std::optional<Plan> plan(const Convolution& convolution) override { return plan_on_host(convolution); }
  [[nodiscard]] int64_t control_rows() const override { return 1; }
  void attach_thread() override {}

  void enqueue(const Kernel& kernel) override {
    std::visit(
        [&](const auto& body) {
          const ThreadLayout layout(body.grid());
          std::vector<int64_t> order(layout.threads);
          std::iota(order.begin(), order.end(), 0);
          std::ranges::shuffle(order, random_);
          for (const int64_t thread : order) run_thread(body, layout, thread);
        },
        kernel);
  }

  Call record(Call step) override {
    step();
    return step;
  }

 private:
  bool fuses_;
  std::minstd_rand random_{next_seed()};

  // Another order for each program, so that tests of equal bits also test that order does not matter.
  static unsigned next_seed() {
    static unsigned seed = 0;
    return ++seed;
  }
};

class HostGpu final : public Backend {
 public:
  HostGpu(bool fuses, int ordinal) : fuses_(fuses), ordinal_(ordinal) {}

  DeviceDescription describe() override {
    return {.model = "GPU stand-in",
            .memory_bytes = 1 << 30,
            .free_bytes = 1 << 30,
            .bus_id = "0000:01:00.0",
            .uuid = "5eed" + std::to_string(ordinal_)};
  }
  std::optional<std::string> lacks(Precision /*precision*/) override { return std::nullopt; }
  std::unique_ptr<Target> make_target(const CompileOptions& options) override {
    return std::make_unique<HostGpuTarget>(options.precision, fuses_);
  }

  DeviceMemory sample_memory() override { return {allocated_, allocated_, allocated_}; }
  void observe_allocations(AllocationObserver observer) override { observer_ = observer; }
  void leak(int64_t bytes) override {
    allocated_ += bytes;
    if (observer_ != nullptr) observer_(allocated_, bytes);
  }

 private:
  bool fuses_;
  int ordinal_;
  int64_t allocated_ = 1 << 20;
  AllocationObserver observer_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> make_host_gpu(bool fuses, int ordinal) { return std::make_unique<HostGpu>(fuses, ordinal); }

}  // namespace trainsoak::testing
