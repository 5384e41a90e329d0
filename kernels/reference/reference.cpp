#include "kernels/reference/reference.hpp"

#include <algorithm>

namespace trainsoak::reference {

std::vector<Real>& Machine::operator[](TensorId tensor) {
  const auto found = values.find(tensor);
  return found != values.end() ? found->second : values.try_emplace(tensor, graph.elements(tensor)).first->second;
}

std::vector<int64_t> Machine::affordable(int64_t count, int64_t multiplications_each,
                                         std::span<const TensorId> results) {
  std::vector<int64_t> parts(std::clamp<int64_t>(budget / multiplications_each, 1, count));
  for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = count - 1 - i * (count / std::ssize(parts));
  for (const TensorId result : results) {
    if (result != kNoTensor) std::ranges::fill((*this)[result], kUnchecked);
  }
  return parts;
}

double Machine::run(const Step& step) {
  for (const Operation& operation : step.operations) operation.reference(*this);
  samples_seen += step.batch_size;
  updates += step.trains ? 1 : 0;
  Real total;
  for (const Real loss : (*this)[step.losses]) total += loss;
  return total.value / static_cast<double>(step.loss_terms);
}

std::vector<Real> softmax(std::span<const Real> scores) {
  const double largest = std::ranges::max(scores, {}, &Real::value).value;
  std::vector<Real> shares(scores.size());
  Real total;
  for (size_t i = 0; i < scores.size(); ++i) total += shares[i] = exp(scores[i] - largest);
  for (Real& share : shares) share = share / total;
  return shares;
}

std::vector<Real> softmax_gradient(std::span<const Real> shares, std::span<const Real> gradient) {
  Real mean;
  for (size_t i = 0; i < shares.size(); ++i) mean += shares[i] * gradient[i];
  std::vector<Real> result(shares.size());
  for (size_t i = 0; i < shares.size(); ++i) result[i] = shares[i] * (gradient[i] - mean);
  return result;
}

}  // namespace trainsoak::reference
