#include "tests/support/host_products.hpp"

#include <Eigen/Core>
#include <map>

namespace trainsoak::testing {
namespace {

using namespace cuda;
using Dense = Eigen::MatrixXf;  // column-major

// Calls visit(pointer to the stored type).
template <class Visit>
void with_type(View view, Visit visit) {
  if (view.type == DataType::f32) return visit(static_cast<float*>(view.data));
  view.type == DataType::bf16 ? visit(static_cast<BFloat16*>(view.data)) : visit(static_cast<Half*>(view.data));
}

// Where the elements of a dense matrix are stored: each row and each column adds an offset.
struct Placement {
  std::vector<int64_t> rows{0};
  std::vector<int64_t> columns{0};
};

// Appends an axis, which then runs fastest.
void add_axis(std::vector<int64_t>& offsets, int64_t size, int64_t stride) {
  std::vector<int64_t> longer;
  for (const int64_t offset : offsets) {
    for (int64_t i = 0; i < size; ++i) longer.push_back(offset + i * stride);
  }
  offsets = std::move(longer);
}

// With its transposition done.
Placement placement_of(const Matrix& matrix) {
  Placement placement;
  add_axis(placement.rows, matrix.rows, 1);
  add_axis(placement.columns, matrix.columns, matrix.rows);
  if (matrix.transposed) std::swap(placement.rows, placement.columns);
  return placement;
}

// A row for each channel, and a column for each pixel of each sample or each tap of each filter.
Placement placement_of(const StridedTensor& tensor) {
  Placement placement;
  for (size_t axis = 0; axis < tensor.dims.size(); ++axis)
    add_axis(axis == 1 ? placement.rows : placement.columns, tensor.dims[axis], tensor.strides[axis]);
  return placement;
}

// Tensor cores keep ten bits of an fp32 mantissa.
Dense load(View view, const Placement& placement, bool as_tf32 = false) {
  const uint32_t mask = as_tf32 && view.type == DataType::f32 ? 0xFFFFE000 : ~0U;
  Dense dense(std::ssize(placement.rows), std::ssize(placement.columns));
  with_type(view, [&, out = dense.data()](const auto* stored) mutable {
    for (const int64_t column : placement.columns) {
      for (const int64_t row : placement.rows)
        *out++ = std::bit_cast<float>(std::bit_cast<uint32_t>(widen(stored[row + column])) & mask);
    }
  });
  return dense;
}

void store(const Dense& dense, View view, const Placement& placement) {
  with_type(view, [&, in = dense.data()](auto* stored) mutable {
    for (const int64_t column : placement.columns) {
      for (const int64_t row : placement.rows) narrow(*in++, stored[row + column]);
    }
  });
}

void multiply(const Gemm& gemm, View a, View b, View result, View bias) {
  Dense d = load(a, placement_of(gemm.a), gemm.tf32) * load(b, placement_of(gemm.b), gemm.tf32);
  if (gemm.epilogue == Epilogue::bias || gemm.epilogue == Epilogue::relu_bias)
    d.colwise() += load(bias, placement_of(Matrix{gemm.d.rows, 1})).col(0);
  // It turns NaN into 0, as cuBLASLt's is reported to.
  if (gemm.epilogue == Epilogue::relu || gemm.epilogue == Epilogue::relu_bias)
    d = d.unaryExpr([](float value) { return value > 0 ? value : 0.0F; });
  store(d, result, placement_of(gemm.d));
  if (gemm.epilogue == Epilogue::bias_gradient)
    store(load(b, placement_of(gemm.b)).colwise().sum(), bias, placement_of(Matrix{1, gemm.d.columns}));
}

constexpr int64_t kPadding = -1;

// The input pixel under each tap of each output pixel, with the taps running fastest.
std::vector<int64_t> pixels_under_taps(const Convolution& conv) {
  std::vector<std::vector<int64_t>> by_output{{0}};
  for (size_t axis = 2; axis < conv.x.dims.size(); ++axis) {
    std::vector<std::vector<int64_t>> longer;
    for (const std::vector<int64_t>& pixels : by_output) {
      for (int64_t out = 0; out < conv.y.dims[axis]; ++out) {
        std::vector<int64_t>& taps = longer.emplace_back();
        for (int64_t i = 0; i < std::ssize(pixels) * conv.w.dims[axis]; ++i) {
          const int64_t outer = pixels[i / conv.w.dims[axis]];
          const int64_t in =
              out * conv.stride[axis - 2] - conv.padding[axis - 2] + i % conv.w.dims[axis] * conv.dilation[axis - 2];
          taps.push_back(outer == kPadding || in < 0 || in >= conv.x.dims[axis] ? kPadding
                                                                                : outer * conv.x.dims[axis] + in);
        }
      }
    }
    by_output = std::move(longer);
  }
  std::vector<int64_t> flat;
  for (const std::vector<int64_t>& taps : by_output) flat.append_range(taps);
  return flat;
}

// One group of one sample, as a product with the input's patches (im2col).
void convolve(Pass pass, std::span<const int64_t> pixels, Eigen::Ref<Dense> x, Eigen::Map<Dense> w, Eigen::Ref<Dense> y,
              Dense& patches) {
  const int64_t channels = x.rows();
  const auto for_each_tap = [&](auto visit) {
    for (int64_t i = 0; i < std::ssize(pixels); ++i) {
      if (pixels[i] == kPadding) continue;
      float* const pixel = &x(0, pixels[i]);
      for (int64_t channel = 0; channel < channels; ++channel)
        visit(patches.data()[i * channels + channel], pixel[channel]);
    }
  };
  if (pass == Pass::data_gradient) {
    patches.noalias() = w * y;
    for_each_tap([](float patch, float& input) { input += patch; });
    return;
  }
  for_each_tap([](float& patch, float input) { patch = input; });
  if (pass == Pass::forward) y.noalias() = w.transpose() * patches;
  if (pass == Pass::weight_gradient) w.noalias() += patches * y.transpose();
}

Dense evaluate(const FusedOperation& operation, const std::vector<Dense>& x) {
  using enum FusedOperation::Kind;
  if (operation.kind == product) return x[0] * x[1];
  if (operation.kind == transpose) return x[0].transpose();
  if (operation.kind == row_sum) return x[0].rowwise().sum();
  if (operation.kind == row_max) return x[0].rowwise().maxCoeff();
  return Dense::NullaryExpr(x[0].rows(), x[0].cols(), [&](Eigen::Index row, Eigen::Index column) {
    const auto at = [&](size_t i) { return x[i](x[i].rows() == 1 ? 0 : row, x[i].cols() == 1 ? 0 : column); };
    switch (operation.kind) {
      case exp: return std::exp(at(0));
      case log: return std::log(at(0));
      case row_number: return static_cast<float>(row);
      case column_number: return static_cast<float>(column);
      case add: return at(0) + at(1);
      case subtract: return at(0) - at(1);
      case FusedOperation::Kind::multiply: return at(0) * at(1);
      case divide: return at(0) / at(1);
      case at_least: return at(0) >= at(1) ? 1.0F : 0.0F;
      case select: return at(2) != 0 ? at(0) : at(1);
      default: return at(0);
    }
  });
}

}  // namespace

void run_on_host(std::span<const FusedOperation> graph) {
  const std::vector<int64_t>& batches = graph.back().output.dims;
  for (int64_t number = 0; number < batches[0] * batches[1]; ++number) {
    const auto matrix_of = [&](const StridedTensor& tensor) {
      Placement placement{.rows = {number / batches[1] % tensor.dims[0] * tensor.strides[0] +
                                   number % tensor.dims[1] * tensor.strides[1]}};
      add_axis(placement.rows, tensor.dims[2], tensor.strides[2]);
      add_axis(placement.columns, tensor.dims[3], tensor.strides[3]);
      return placement;
    };
    std::map<int64_t, Dense> made;
    for (const FusedOperation& operation : graph) {
      std::vector<Dense> inputs;
      inputs.reserve(operation.inputs.size());
      for (const FusedOperation::Tensor& input : operation.inputs)
        inputs.push_back(input.memory ? load(input.memory, matrix_of(input)) : made.at(input.id));
      const Dense& result = made[operation.output.id] = evaluate(operation, inputs);
      if (operation.output.memory) store(result, operation.output.memory, matrix_of(operation.output));
    }
  }
}

bool is_consistent(const Gemm& gemm) {
  const auto sizes = [](const Matrix& m) {
    return m.transposed ? std::pair(m.columns, m.rows) : std::pair(m.rows, m.columns);
  };
  const auto [m, k] = sizes(gemm.a);
  return m == gemm.d.rows && sizes(gemm.b) == std::pair(k, gemm.d.columns) && gemm.a.type == gemm.b.type &&
         gemm.a.batch == gemm.d.batch && gemm.b.batch == gemm.d.batch &&
         (gemm.d.type == gemm.a.type || gemm.d.type == DataType::f32);
}

void run_on_host(const Gemm& gemm, const Operands& operands) {
  for (int64_t number = 0; number < gemm.d.batch; ++number) {
    const auto view = [&](size_t operand, const Matrix& matrix) {
      const int64_t bytes = matrix.rows * matrix.columns * size_of(matrix.type);
      return View{static_cast<std::byte*>(operands.data.at(operand)) + number * bytes, matrix.type};
    };
    multiply(gemm, view(0, gemm.a), view(1, gemm.b), view(2, gemm.d), {operands.data[3], gemm.d.type});
  }
}

void run_on_host(const Convolution& conv, const Operands& operands) {
  const std::array placements{placement_of(conv.x), placement_of(conv.w), placement_of(conv.y)};
  const size_t result = conv.pass == Pass::forward ? 2 : static_cast<size_t>(conv.pass == Pass::weight_gradient);
  std::array<Dense, 3> tensors;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Placement& at = placements.at(i);
    tensors.at(i) = i == result ? Dense::Zero(std::ssize(at.rows), std::ssize(at.columns))
                                : load({operands.data.at(i), conv.type}, at, conv.tensor_cores);
  }
  auto& [x, w, y] = tensors;
  const int64_t batch = conv.x.dims[0];
  const int64_t groups = x.rows() / w.rows();
  const int64_t filters = y.rows() / groups;
  const int64_t fan_in = w.size() / y.rows();
  const int64_t in_pixels = x.cols() / batch;
  const int64_t out_pixels = y.cols() / batch;
  const std::vector<int64_t> pixels = pixels_under_taps(conv);
  Dense patches = Dense::Zero(fan_in, out_pixels);  // padding stays zero
  for (int64_t sample = 0; sample < batch; ++sample) {
    for (int64_t group = 0; group < groups; ++group) {
      convolve(conv.pass, pixels, x.block(group * w.rows(), sample * in_pixels, w.rows(), in_pixels),
               {w.data() + group * filters * fan_in, fan_in, filters},
               y.block(group * filters, sample * out_pixels, filters, out_pixels), patches);
    }
  }
  store(tensors.at(result), {operands.data.at(result), conv.type}, placements.at(result));
}

}  // namespace trainsoak::testing
