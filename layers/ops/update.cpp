#include "layers/ops/update.hpp"

#include "layers/ops/common.hpp"

namespace trainsoak {

void Updating::reference(Machine& m) const {
  const Optimizer& optimizer = m.graph.optimizer;
  const auto step = static_cast<double>(m.updates + 1);
  std::vector<Real>& values = m[parameter];
  for (size_t i = 0; i < values.size(); ++i) {
    Real change = m[gradient][i] / m.loss_scale;
    if (optimizer.is_adaptive()) {
      const Real decay = optimizer.weight_decay * values[i];
      if (optimizer.kind == Optimizer::Kind::adam) change += decay;
      Real& first = m[first_moment][i];
      Real& second = m[second_moment][i];
      first = kAdamFirstDecay * first + (1 - kAdamFirstDecay) * change;
      second = kAdamSecondDecay * second + (1 - kAdamSecondDecay) * change * change;
      const Real deviation = sqrt(second / (1 - std::pow(kAdamSecondDecay, step)));
      change = first / (1 - std::pow(kAdamFirstDecay, step)) / (deviation + kAdamEpsilon);
      if (optimizer.kind == Optimizer::Kind::adamw) change += decay;
    } else if (first_moment != kNoTensor) {
      change = m[first_moment][i] = optimizer.momentum * m[first_moment][i] + change;
    }
    values[i] = values[i] - optimizer.learning_rate * change;
  }
}

void Updating::lower(Lowering& lowering) const { lowering.put_off(*this); }

}  // namespace trainsoak
