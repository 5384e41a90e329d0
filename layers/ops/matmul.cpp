// Products of two results, over their last two axes.
#include "layers/ops/matmul.hpp"

#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

struct Matmul : BatchedProduct {
  [[nodiscard]] Flow flow() const { return {{a, b}, {result}}; }
  [[nodiscard]] Accuracy accuracy() const { return {depth, 1}; }
  [[nodiscard]] double flops() const {
    return 2.0 * static_cast<double>(batch * rows * columns) * static_cast<double>(depth);
  }

  void differentiate(BackwardBuilder& backward) const {
    const TensorId gradient = backward.take_gradient(result);
    if (backward.needs_gradient(a)) backward.emit(Matmul{gradient_of_a(*this, gradient, backward.new_contribution(a))});
    if (backward.needs_gradient(b)) backward.emit(Matmul{gradient_of_b(*this, gradient, backward.new_contribution(b))});
  }

  void reference(Machine& m) const {
    for (const int64_t line : m.affordable(batch * rows, columns * depth, {&result, 1})) {
      const Real* const left = &m[a][line / rows * rows * depth];
      const Real* const right = &m[b][line / rows * depth * columns];
      for (int64_t j = 0, i = line % rows; j < columns; ++j) {
        Real sum;
        for (int64_t k = 0; k < depth; ++k)
          sum +=
              left[a_transposed ? k * rows + i : i * depth + k] * right[b_transposed ? j * depth + k : k * columns + j];
        m[result][line * columns + j] = sum;
      }
    }
  }

  void lower(Lowering& lowering) const { lowering.call_library(static_cast<const BatchedProduct&>(*this)); }
};

// Gives whether its matrices are stored transposed.
bool pack(ForwardBuilder& net, Value& x) {
  AxisOrder swapped = plain_order(x.shape.size());
  std::iter_swap(swapped.end() - 2, swapped.end() - 1);
  const bool is_transposed = !x.lies_in(plain_order(x.shape.size())) && x.lies_in(swapped);
  x = net.laid_out(x, is_transposed ? swapped : plain_order(x.shape.size()));
  return is_transposed;
}

Value matmul(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  Value a = inputs[0];
  Value b = inputs[1];
  if (a.rank() < 2 || a.rank() != b.rank() || !std::equal(a.shape.begin(), a.shape.end() - 2, b.shape.begin()) ||
      a.shape.back() != b.shape[b.rank() - 2])
    net.fail(
        std::format("matmul needs [..., rows, n] and [..., n, columns], and gets {} and {}", a.title(), b.title()));
  BatchedProduct product{.rows = a.shape[a.rank() - 2],
                         .depth = a.shape.back(),
                         .columns = b.shape.back(),
                         .a_transposed = pack(net, a),
                         .b_transposed = pack(net, b)};
  Value y{.shape = a.shape, .order = plain_order(a.shape.size())};
  y.shape.back() = product.columns;
  y = net.make(y);
  product.batch = net.batch() * a.elements() / product.rows / product.depth;
  std::tie(product.a, product.b, product.result) = std::tie(a.tensor, b.tensor, y.tensor);
  net.emit(Matmul{product});
  return y;
}

}  // namespace

BatchedProduct gradient_of_a(const BatchedProduct& product, TensorId gradient, TensorId result) {
  const auto& [batch, rows, depth, columns, a, b, output, a_transposed, b_transposed] = product;
  if (a_transposed) return {batch, depth, columns, rows, b, gradient, result, b_transposed, true};
  return {batch, rows, columns, depth, gradient, b, result, false, !b_transposed};
}

BatchedProduct gradient_of_b(const BatchedProduct& product, TensorId gradient, TensorId result) {
  const auto& [batch, rows, depth, columns, a, b, output, a_transposed, b_transposed] = product;
  if (b_transposed) return {batch, columns, rows, depth, gradient, a, result, true, a_transposed};
  return {batch, depth, rows, columns, a, gradient, result, !a_transposed, false};
}

std::vector<LayerKind> matmul_kinds() { return {{"matmul", {}, matmul, 2, 2}}; }

}  // namespace trainsoak
