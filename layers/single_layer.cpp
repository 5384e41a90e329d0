#include "layers/single_layer.hpp"

#include <cmath>
#include <set>

#include "layers/model.hpp"
#include "layers/ops/product.hpp"

namespace trainsoak {

Model build_single_layer(const SingleLayer& layer, uint64_t seed, bool channels_first) {
  const ProductShape& shape = layer.shape;
  Model model;
  model.seed = seed;
  Graph& graph = model.graph;
  graph.layers = {full_description(shape)};
  const auto add = [&](const char* name, int64_t elements, Role role, TensorId parameter = kNoTensor) {
    const auto id = static_cast<TensorId>(graph.tensors.size());
    graph.tensors.push_back({name, {elements}, role, 0, role == Role::parameter ? id : parameter});
    const float spread = role == Role::parameter ? 1 / std::sqrt(static_cast<float>(shape.fan_in())) : 1;
    if (graph.tensors.back().persists()) model.initial.push_back({id, 0, spread});
    return id;
  };
  const TensorId input = add("input", shape.input_elements(), Role::samples);
  const TensorId gradient = add("output gradient", shape.output_elements(), Role::samples);
  const TensorId weights = add("weights", shape.weight_elements(), Role::parameter);
  const bool has_bias = layer.bias && !channels_first;
  const TensorId bias = has_bias ? add("bias", shape.out_channels, Role::parameter) : kNoTensor;
  const TensorId output = add("output", shape.output_elements(), Role::activation);
  const TensorId input_gradient = add("input gradient", shape.input_elements(), Role::activation);
  const TensorId weight_gradient = add("weights gradient", shape.weight_elements(), Role::gradient, weights);
  const TensorId bias_gradient = has_bias ? add("bias gradient", shape.out_channels, Role::gradient, bias) : kNoTensor;
  for (Product pass : {Product{Pass::forward, shape, input, weights, bias, output, layer.relu},
                       Product{Pass::data_gradient, shape, input_gradient, weights, kNoTensor, gradient},
                       Product{Pass::weight_gradient, shape, input, weight_gradient, bias_gradient, gradient}}) {
    pass.channels_first = channels_first;
    graph.steps.push_back(
        {.operations = {{0, pass.pass, Multiplying{pass}}}, .batch_size = shape.batch, .trains = false});
  }
  return model;
}

std::vector<std::pair<int, SingleLayer>> distinct_layers(const Workload& workload) {
  const Model model = build_model(workload, {{workload.batch, StepKind::infer}}, {}, 0);
  std::vector<std::pair<int, SingleLayer>> layers;
  std::set<std::string> seen;
  for (const Operation& operation : model.graph.steps.front().operations) {
    const auto* const product = operation.as<Product>();
    if (product == nullptr || !seen.insert(full_description(product->shape)).second) continue;
    layers.emplace_back(operation.layer, SingleLayer{product->shape, product->bias != kNoTensor, product->relu});
  }
  return layers;
}

}  // namespace trainsoak
