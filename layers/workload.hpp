#pragma once

#include <string>
#include <vector>

#include "kernels/arithmetic.hpp"
#include "kernels/enum_names.hpp"

namespace trainsoak {

constexpr int64_t kLargestSize = 1 << 24;  // of any one dimension; also the last integer that fp32 labels hold
constexpr int kMostLayers = 4096;
constexpr int64_t kLargestWorkloadMebibytes = 4;

BOOST_DEFINE_ENUM_CLASS(LayerType, fc, conv, relu, gelu, batch_norm, max_pool, global_avg_pool, flatten, residual)

// One number for all axes, or one for each.
using PerAxis = std::vector<int64_t>;

struct Layer {
  LayerType type = LayerType::relu;
  int number = 0;       // from 1, in the order of the file
  std::string place{};  // layers[3].body[0]
  int64_t out = 0;
  bool bias = true;
  PerAxis kernel{1};
  PerAxis stride{1};
  PerAxis padding{0};
  PerAxis dilation{1};
  int64_t groups = 1;
  std::vector<Layer> body{};
  std::vector<Layer> shortcut{};
};

struct Workload {
  std::string name;
  std::string source;  // names the file in messages
  std::string text;
  int64_t batch = 0;
  std::vector<int64_t> input;  // features, or channels and then sizes
  Optimizer optimizer;
  std::vector<Layer> layers;
  int layer_count = 0;
};

Workload parse_workload(const std::string& text, const std::string& source);

// The same for files that mean the same model and optimizer, however they spell it. Leaves out name and batch.
std::string canonical_form(const Workload& workload);

}  // namespace trainsoak
