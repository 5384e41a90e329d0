#pragma once

#include <map>

#include "kernels/graph.hpp"

namespace trainsoak {

// Appends gradients and updates to steps that end in their loss. Each update follows its layer's gradients at once.
class BackwardBuilder {
 public:
  explicit BackwardBuilder(Graph& graph) : graph_(graph) {}

  void append_to(Step& step);

 private:
  void differentiate(const Product& op);
  void differentiate(const Pointwise& op);
  void differentiate(const Normalize& op);
  void differentiate(const MaxPool& op);
  void differentiate(const AveragePool& op);

  // The sum of what has reached `tensor`, taken back through an activation.
  TensorId take_gradient(TensorId tensor, Activation activation = Activation::identity, TensorId saved = kNoTensor);
  void contribute(TensorId tensor, TensorId gradient);
  // A new tensor for a share of the gradient of `tensor`; none if no parameter lies before it.
  TensorId new_contribution(TensorId tensor);
  TensorId parameter_gradient(TensorId parameter);
  void update(TensorId parameter, TensorId gradient);
  TensorId add_like(TensorId tensor, const std::string& name, Role role);

  template <class Op>
  void emit(const Op& op) {
    emitted_.push_back({layer_, op});
  }

  Graph& graph_;
  int layer_ = 0;
  std::vector<Operation> emitted_;
  std::vector<bool> needs_gradient_;
  std::map<TensorId, std::vector<TensorId>> contributions_;
  std::map<TensorId, Update> optimizer_state_;
};

}  // namespace trainsoak
