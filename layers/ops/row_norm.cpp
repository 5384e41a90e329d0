// Layer and RMS normalization, over the last axis.
#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

struct Rowwise {
  TensorId input;
  TensorId statistics;
  TensorId scale;
  int64_t rows;
  int64_t width;
  bool centres;

  [[nodiscard]] fused::NormedRows bound(const Addresses& at) const {
    return {at(input), at.as(statistics), at.as(scale), rows, width, centres};
  }
  [[nodiscard]] Real standardized(int64_t i, Machine& m) const {
    return (m[input][i] - m[statistics][i / width * 2]) * m[statistics][i / width * 2 + 1];
  }
};

struct RowNormGradient : Rowwise {
  TensorId gradient;
  TensorId result;
  TensorId scale_gradient;
  TensorId shift_gradient;

  [[nodiscard]] Flow flow() const {
    return {{input, statistics, scale, gradient}, {result, scale_gradient, shift_gradient}};
  }
  [[nodiscard]] Accuracy accuracy() const { return {std::max(rows, width)}; }

  void reference(Machine& m) const {
    std::vector<Real> shifts(width);
    std::vector<Real> scales(width);
    for (int64_t first = 0; first < rows * width; first += width) {
      Real level;
      Real slope;
      for (int64_t c = 0; c < width; ++c) {
        const Real g = m[gradient][first + c];
        shifts[c] += g;
        scales[c] += g * standardized(first + c, m);
        if (centres) level += g * m[scale][c];
        slope += g * m[scale][c] * standardized(first + c, m);
      }
      for (int64_t c = 0; result != kNoTensor && c < width; ++c) {
        const Real mean = (level + standardized(first + c, m) * slope) / static_cast<double>(width);
        m[result][first + c] = (m[gradient][first + c] * m[scale][c] - mean) * m[statistics][first / width * 2 + 1];
      }
    }
    if (scale_gradient != kNoTensor) m[scale_gradient] = scales;
    if (shift_gradient != kNoTensor) m[shift_gradient] = shifts;
  }

  void lower(Lowering& lowering) const {
    if (scale_gradient != kNoTensor) {
      lowering.emit([this, partials = lowering.add_partials(input, rows, width)](const Addresses& at) {
        return fused::SumRowNormGradients{bound(at), at(gradient), at.as(shift_gradient), at.as(scale_gradient),
                                          partials(at)};
      });
    }
    if (result == kNoTensor) return;
    lowering.try_in_place(result, gradient);
    lowering.emit(
        [this](const Addresses& at) { return fused::NormalizeRowsGradient{bound(at), at(gradient), at(result)}; });
  }
};

struct RowNorm : Rowwise {
  TensorId shift;
  TensorId output;
  double epsilon;

  [[nodiscard]] Flow flow() const { return {{input, scale, shift}, {statistics, output}}; }
  [[nodiscard]] Accuracy accuracy() const { return {width}; }

  void differentiate(BackwardBuilder& backward) const {
    backward.emit(RowNormGradient{static_cast<const Rowwise&>(*this), backward.take_gradient(output),
                                  backward.new_contribution(input), backward.new_contribution(scale),
                                  backward.new_contribution(shift)});
  }

  void reference(Machine& m) const {
    for (int64_t row = 0; row < rows; ++row) {
      const auto values = std::span(m[input]).subspan(row * width, width);
      Real mean;
      Real variance;
      for (const Real x : values) mean += centres ? x / static_cast<double>(width) : 0;
      for (const Real x : values) variance += (x - mean) * (x - mean) / static_cast<double>(width);
      m[statistics][2 * row] = mean;
      m[statistics][2 * row + 1] = 1 / sqrt(variance + epsilon);
      for (int64_t c = 0; c < width; ++c)
        m[output][row * width + c] = standardized(row * width + c, m) * m[scale][c] + element_of(shift, c, m);
    }
  }

  void lower(Lowering& lowering) const {
    lowering.emit([this](const Addresses& at) {
      return fused::NormalizeRows{bound(at), at.as(shift), at(output), static_cast<float>(epsilon)};
    });
  }
};

template <bool Centres>
Value normalize(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value x = net.laid_out(inputs[0], inputs[0].order_with_last(inputs[0].rank() - 1));
  const int64_t width = x.shape.back();
  const int64_t rows = net.batch() * x.elements() / width;
  if (!(layer.real("epsilon") > 0)) net.fail("epsilon must be above 0");
  const bool learns = layer.flag("affine");
  Value y = net.make(x);
  net.emit(
      RowNorm{{x.tensor, net.add_tensor("statistics", {rows, 2}, Role::statistic),
               net.add_lasting("scale", {width}, learns ? Role::parameter : Role::constant, {.centre = 1}), rows, width,
               Centres},
              Centres && learns && layer.flag("bias") ? net.add_lasting("shift", {width}, Role::parameter) : kNoTensor,
              y.tensor,
              layer.real("epsilon")});
  return y;
}

}  // namespace

std::vector<LayerKind> row_norm_kinds() {
  using enum Key::Form;
  return {{"layer_norm", {{"epsilon", number, kNormEpsilon}, {"affine", flag, 1}, {"bias", flag, 1}}, normalize<true>},
          {"rms_norm", {{"epsilon", number, 0x1p-23}, {"affine", flag, 1}}, normalize<false>}};
}

}  // namespace trainsoak
