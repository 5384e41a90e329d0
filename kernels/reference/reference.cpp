#include "kernels/reference/reference.hpp"

#include <algorithm>
#include <numbers>

#include "kernels/overloaded.hpp"
#include "kernels/reference/windows.hpp"

namespace trainsoak::reference {
namespace {

Real addend_at(TensorId addend, size_t index, Machine& m) { return addend == kNoTensor ? Real() : m[addend][index]; }
Real normal_cumulative(Real x) { return 0.5 * (1 + erf(x / std::numbers::sqrt2)); }
Real normal_density(Real x) { return exp(-0.5 * x * x) / std::sqrt(2 * std::numbers::pi); }

void apply(const LoadBatch& op, Machine& m) {
  const double unit = m.graph.tensors[op.samples].role == Role::pixels ? 1.0 / 255 : 1;
  for (int64_t slot = 0; slot < op.batch_size; ++slot) {
    const int64_t position = m.samples_seen + slot;
    const int64_t sample = op.sampler.sample_at(position);
    for (int64_t i = 0; i < op.sample_elements; ++i) {
      m[op.batch][slot * op.sample_elements + i] = m[op.samples][sample * op.stored_elements + i] * unit;
    }
    m[op.labels][slot] = op.sampler.label_at(position, static_cast<float>(m[op.sample_labels][sample].value));
  }
}

void apply(const Product& op, Machine& m) {
  for (const TensorId result : Operation{.what = op}.outputs()) {
    std::vector<Real>& values = m[result];
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = product_element(op, result, i, m);
  }
}

void apply(const Pointwise& op, Machine& m) {
  for (size_t i = 0; i < m[op.input].size(); ++i) {
    Real x = m[op.input][i] + addend_at(op.addend, i, m);
    if (op.activation == Activation::relu) x = relu(x);
    if (op.activation == Activation::gelu) x = x * normal_cumulative(x);
    m[op.output][i] = x;
  }
}

void apply(const PointwiseGradient& op, Machine& m) {
  for (size_t i = 0; i < m[op.gradient].size(); ++i) {
    Real g = m[op.gradient][i] + addend_at(op.addend, i, m);
    if (op.activation == Activation::relu && m[op.saved][i].value <= 0) g = 0;
    if (op.activation == Activation::gelu) {
      const Real x = m[op.saved][i];
      g = g * (normal_cumulative(x) + x * normal_density(x));
    }
    m[op.result][i] = g;
  }
}

void apply(const Normalize& op, Machine& m) {
  const std::vector<Real>& x = m[op.input];
  const int64_t channels = op.channels;
  const double rows = static_cast<double>(x.size()) / static_cast<double>(channels);
  for (int64_t c = 0; c < channels; ++c) {
    Real mean = m[op.running_mean][c];
    Real variance = m[op.running_variance][c];
    if (op.training) {
      mean = variance = 0;
      for (size_t i = c; i < x.size(); i += channels) mean += x[i] / rows;
      for (size_t i = c; i < x.size(); i += channels) variance += (x[i] - mean) * (x[i] - mean) / rows;
      m[op.running_mean][c] = (1 - kNormMomentum) * m[op.running_mean][c] + kNormMomentum * mean;
      m[op.running_variance][c] =
          (1 - kNormMomentum) * m[op.running_variance][c] + kNormMomentum * rows / (rows - 1) * variance;
    }
    const Real inverse_deviation = 1 / sqrt(variance + kNormEpsilon);
    const Real gain = inverse_deviation * m[op.scale][c];
    const std::array planes{mean, inverse_deviation, gain, m[op.shift][c] - mean * gain};
    for (size_t plane = 0; plane < planes.size(); ++plane) m[op.statistics][plane * channels + c] = planes.at(plane);
    for (size_t i = c; i < x.size(); i += channels) {
      const Real y = (x[i] - mean) * gain + m[op.shift][c] + addend_at(op.addend, i, m);
      m[op.output][i] = op.relu ? relu(y) : y;
    }
  }
}

void apply(const NormalizeGradient& op, Machine& m) {
  const std::vector<Real>& x = m[op.input];
  const int64_t channels = op.channels;
  const double rows = static_cast<double>(x.size()) / static_cast<double>(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const auto statistic = [&](int plane) { return m[op.statistics][plane * channels + c]; };
    const auto standardized = [&](size_t i) { return (x[i] - statistic(0)) * statistic(1); };
    const auto upstream = [&](size_t i) {
      const Real y = x[i] * statistic(2) + statistic(3);
      const Real g = m[op.gradient][i];
      // Within a rounding of zero, either side of the ReLU is right.
      const double doubt = op.relu && std::abs(y.value) < 0x1p-23 * y.scale ? 0x1p23 * g.scale : 0;
      return (op.relu && y.value <= 0 ? Real() : g) + Real(0, doubt);
    };
    Real shift;
    Real scale;
    for (size_t i = c; i < x.size(); i += channels) {
      shift += upstream(i);
      scale += upstream(i) * standardized(i);
    }
    m[op.shift_gradient][c] = shift;
    m[op.scale_gradient][c] = scale;
    for (size_t i = c; op.result != kNoTensor && i < x.size(); i += channels) {
      m[op.result][i] = statistic(2) * (upstream(i) - (shift + standardized(i) * scale) / rows);
    }
  }
}

void apply(const MaxPool& op, Machine& m) {
  std::vector<Real>& x = m[op.input];
  std::vector<Real>& y = m[op.output];
  if (op.pass != Pass::forward) std::ranges::fill(x, Real());
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const int64_t pixel = i / op.channels % op.window.output_pixels();
    const int64_t first = i / op.channels / op.window.output_pixels() * op.window.input_pixels();
    const auto at = [&](int64_t source) -> Real& { return x[(first + source) * op.channels + i % op.channels]; };
    if (op.pass != Pass::forward) {
      const auto winner = static_cast<int64_t>(m[op.winners][i].value);
      if (winner != kNoWinner) at(input_pixel(op.window, pixel, winner)) += y[i];
      continue;
    }
    int64_t winner = kNoWinner;
    y[i] = op.relu ? 0 : -INFINITY;
    for (int64_t tap = 0; tap < op.window.taps(); ++tap) {
      const int64_t source = input_pixel(op.window, pixel, tap);
      if (source == kOutside || at(source).value <= y[i].value) continue;
      y[i] = at(source);
      winner = tap;
    }
    if (op.winners != kNoTensor) m[op.winners][i] = {static_cast<double>(winner), 0};
  }
}

void apply(const AveragePool& op, Machine& m) {
  std::vector<Real>& x = m[op.input];
  std::vector<Real>& y = m[op.output];
  if (op.pass == Pass::forward) std::ranges::fill(y, Real());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    Real& pooled = y[i / op.channels / op.pixels * op.channels + i % op.channels];
    if (op.pass == Pass::forward) {
      pooled += x[i] / static_cast<double>(op.pixels);
    } else {
      x[i] = pooled / static_cast<double>(op.pixels);
    }
  }
}

void apply(const Loss& op, Machine& m) {
  const int64_t batch = m.graph.elements(op.labels);
  for (int64_t sample = 0; sample < batch; ++sample) {
    const auto logits = std::span(m[op.logits]).subspan(sample * op.classes, op.classes);
    const auto label = static_cast<int64_t>(m[op.labels][sample].value);
    const Real largest = std::ranges::max(logits, {}, &Real::value);
    Real total;
    for (const Real logit : logits) total += exp(logit - largest);
    m[op.losses][sample] = log(total) + largest - logits[label];
    for (int64_t c = 0; op.gradient != kNoTensor && c < op.classes; ++c) {
      const Real error = exp(logits[c] - largest) / total - (c == label ? 1 : 0);
      m[op.gradient][sample * op.classes + c] = error * (m.loss_scale / static_cast<double>(batch));
    }
  }
}

void apply(const Update& op, Machine& m) {
  const Optimizer& optimizer = m.graph.optimizer;
  const auto step = static_cast<double>(m.updates + 1);
  std::vector<Real>& values = m[op.parameter];
  for (size_t i = 0; i < values.size(); ++i) {
    Real change = m[op.gradient][i] / m.loss_scale;
    if (optimizer.kind == Optimizer::Kind::adamw) {
      Real& first = m[op.first_moment][i];
      Real& second = m[op.second_moment][i];
      first = kAdamFirstDecay * first + (1 - kAdamFirstDecay) * change;
      second = kAdamSecondDecay * second + (1 - kAdamSecondDecay) * change * change;
      const Real deviation = sqrt(second / (1 - std::pow(kAdamSecondDecay, step)));
      change = first / (1 - std::pow(kAdamFirstDecay, step)) / (deviation + kAdamEpsilon) +
               optimizer.weight_decay * values[i];
    } else if (op.first_moment != kNoTensor) {
      change = m[op.first_moment][i] = optimizer.momentum * m[op.first_moment][i] + change;
    }
    values[i] = values[i] - optimizer.learning_rate * change;
  }
}

}  // namespace

std::vector<Real>& Machine::operator[](TensorId tensor) {
  return values.try_emplace(tensor, graph.elements(tensor)).first->second;
}

void Machine::run(const Operation& operation) {
  std::visit([this](const auto& op) { apply(op, *this); }, operation.what);
}

double Machine::run(const Step& step) {
  for (const Operation& operation : step.operations) run(operation);
  samples_seen += step.batch_size;
  updates += step.trains ? 1 : 0;
  Real total;
  for (const Real loss : (*this)[step.losses]) total += loss;
  return total.value / static_cast<double>(step.batch_size);
}

int64_t reduction_length(const Operation& operation, const Graph& graph) {
  return std::visit(Overloaded{[](const Product& op) {
                                 const ProductShape& shape = op.shape;
                                 if (op.pass == Pass::forward) return shape.fan_in();
                                 if (op.pass == Pass::data_gradient) return shape.weight_elements() / shape.in_channels;
                                 return shape.output_elements() / shape.out_channels;
                               },
                               [&](const Normalize& op) { return graph.elements(op.input) / op.channels; },
                               [&](const NormalizeGradient& op) { return graph.elements(op.input) / op.channels; },
                               [](const AveragePool& op) { return op.pixels; },
                               [](const Loss& op) { return op.classes; }, [](const auto&) { return int64_t{1}; }},
                    operation.what);
}

}  // namespace trainsoak::reference
