#pragma once

#include <map>

#include "kernels/graph.hpp"

namespace trainsoak {

// Appends gradients and updates to steps that end in their loss. A parameter is updated as soon as the first operation
// that reads it has its gradients. All but append_to() is for the operations' differentiate().
class BackwardBuilder {
 public:
  explicit BackwardBuilder(Graph& graph) : graph_(graph) {}

  void append_to(Step& step);

  // The sum of what has reached `tensor`, taken back through an activation.
  TensorId take_gradient(TensorId tensor, Activation activation = Activation::identity, TensorId saved = kNoTensor);
  // Whether it is a parameter, or one lies before it.
  [[nodiscard]] bool needs_gradient(TensorId tensor) const { return tensor != kNoTensor && needs_gradient_[tensor]; }
  void contribute(TensorId tensor, TensorId gradient);
  // A new tensor for a share of the gradient of `tensor`, if it needs one.
  TensorId new_contribution(TensorId tensor);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  // That in which the gradient of `tensor` is made.
  [[nodiscard]] Pass pass_for(TensorId tensor) const {
    return graph_.tensors[tensor].role == Role::parameter ? Pass::weight_gradient : Pass::data_gradient;
  }

  template <class Op>
  void emit(Op op, Pass pass = Pass::data_gradient) {
    emitted_.emplace_back(layer_, pass, std::move(op));
  }

 private:
  void update(TensorId parameter);
  TensorId add_like(TensorId tensor, const std::string& name, Role role);

  Graph& graph_;
  int layer_ = 0;
  std::vector<Operation> emitted_;
  std::vector<bool> needs_gradient_;
  std::map<TensorId, std::vector<TensorId>> contributions_;
  std::map<TensorId, Update> optimizer_state_;
};

}  // namespace trainsoak
