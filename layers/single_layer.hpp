#pragma once

#include <vector>

#include "kernels/geometry.hpp"

namespace trainsoak {

struct Model;
struct Workload;

// One convolution or fully connected layer by itself.
struct SingleLayer {
  ProductShape shape{};
  bool bias = false;
  bool relu = false;
};

// Its steps are the forward pass, the data gradient and the weight gradient, each on seeded random operands.
// Channels-first is for timing alone, and leaves out the bias.
Model build_single_layer(const SingleLayer& layer, uint64_t seed, bool channels_first = false);

// The different ones in a workload, each with the number of the first layer that is like it.
std::vector<std::pair<int, SingleLayer>> distinct_layers(const Workload& workload);

}  // namespace trainsoak
