#pragma once

#include "kernels/graph.hpp"
#include "kernels/sampler.hpp"

namespace trainsoak {

// Both are [sample][element]. A batch takes the start of each stored sample.
struct Loaded {
  TensorId stored = kNoTensor;
  TensorId batch = kNoTensor;
};

// The operations with which a step begins.
std::vector<Operation> load_batch(const Graph& graph, const Sampler& sampler, std::span<const Loaded> inputs,
                                  Loaded labels);

}  // namespace trainsoak
