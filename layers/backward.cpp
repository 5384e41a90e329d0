#include "layers/backward.hpp"

#include <algorithm>
#include <ranges>

#include "layers/ops/pointwise.hpp"
#include "layers/ops/sweep.hpp"
#include "layers/ops/update.hpp"

namespace trainsoak {

void BackwardBuilder::append_to(Step& step) {
  needs_gradient_.clear();
  for (const Tensor& tensor : graph_.tensors) needs_gradient_.push_back(tensor.role == Role::parameter);
  std::map<TensorId, const Operation*> first_reader;
  const auto follows_parameter = [&](const Operation& operation) {
    return std::ranges::any_of(operation.inputs(), [&](TensorId input) { return needs_gradient(input); });
  };
  for (const Operation& operation : step.operations) {
    for (const TensorId input : operation.inputs()) first_reader.try_emplace(input, &operation);
    for (const TensorId output : operation.outputs()) needs_gradient_[output] = follows_parameter(operation);
  }
  for (const Operation& operation : std::views::reverse(step.operations)) {
    if (!follows_parameter(operation)) continue;
    layer_ = operation.layer;
    const std::vector<TensorId> inputs = operation.inputs();
    operation.differentiate(*this);
    for (const TensorId input : std::views::reverse(inputs)) {
      if (graph_.tensors[input].role == Role::parameter && first_reader[input] == &operation) update(input);
    }
  }
  step.operations.append_range(emitted_);
  emitted_.clear();
}

TensorId BackwardBuilder::take_gradient(TensorId tensor, Activation activation, TensorId saved) {
  std::vector<TensorId> parts = std::move(contributions_.extract(tensor).mapped());
  while (parts.size() > 1 || activation != Activation::identity) {
    PointwiseGradient op{.gradient = parts.back(), .result = add_like(tensor, "output gradient", Role::activation)};
    parts.pop_back();
    if (!parts.empty()) {
      op.addend = parts.back();
      parts.pop_back();
    }
    if (parts.empty() && activation != Activation::identity) {
      std::swap(op.activation, activation);
      op.saved = saved;
    }
    emit(op);
    parts.push_back(op.result);
  }
  return parts.front();
}

void BackwardBuilder::contribute(TensorId tensor, TensorId gradient) {
  if (needs_gradient(tensor)) contributions_[tensor].push_back(gradient);
}

TensorId BackwardBuilder::new_contribution(TensorId tensor) {
  if (!needs_gradient(tensor)) return kNoTensor;
  const TensorId gradient = graph_.tensors[tensor].role == Role::parameter
                                ? add_like(tensor, graph_.tensors[tensor].name + " gradient", Role::gradient)
                                : add_like(tensor, "input gradient", Role::activation);
  contribute(tensor, gradient);
  return gradient;
}

void BackwardBuilder::update(TensorId parameter) {
  const std::string name = graph_.tensors[parameter].name;
  const std::vector<TensorId> parts = std::move(contributions_.extract(parameter).mapped());
  TensorId gradient = parts.front();
  for (const TensorId part : parts | std::views::drop(1)) {
    const TensorId sum = add_like(parameter, name + " gradient", Role::gradient);
    // As part of the update, it waits for weight gradients that run aside.
    emit(Sweeps{{{.sizes = {graph_.elements(sum)}, .a = {gradient, {1}}, .b = {part, {1}}, .result = {sum, {1}}}}},
         Pass::update);
    gradient = sum;
  }
  const auto [known, is_new] = optimizer_state_.try_emplace(parameter, Update{.parameter = parameter});
  Update& op = known->second;
  const bool adam = graph_.optimizer.is_adaptive();
  if (is_new && (adam || graph_.optimizer.momentum != 0))
    op.first_moment = add_like(parameter, name + (adam ? " first moment" : " momentum"), Role::moment);
  if (is_new && adam) op.second_moment = add_like(parameter, name + " second moment", Role::moment);
  op.gradient = gradient;
  emit(Updating{op}, Pass::update);
}

TensorId BackwardBuilder::add_like(TensorId tensor, const std::string& name, Role role) {
  const Tensor like{name, graph_.tensors[tensor].shape, role, layer_, graph_.tensors[tensor].parameter};
  graph_.tensors.push_back(like);
  return static_cast<TensorId>(graph_.tensors.size()) - 1;
}

}  // namespace trainsoak
