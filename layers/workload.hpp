#pragma once

#include <array>

#include "kernels/arithmetic.hpp"
#include "kernels/enum_names.hpp"
#include "layers/layer.hpp"

namespace trainsoak {

constexpr int kMostLayers = 4096;
constexpr size_t kMostInputs = 256;
constexpr int64_t kLargestWorkloadMebibytes = 4;

BOOST_DEFINE_ENUM_CLASS(LossKind, cross_entropy, binary_cross_entropy, mean_squared_error)

// In the order of Optimizer::Kind.
constexpr std::array kOptimizerNames{"sgd", "adamw", "adam"};

struct Input {
  std::vector<int64_t> shape{};  // of one sample
  int64_t vocabulary = 0;        // if it is ids
  bool is_image = false;         // channels, and then sizes
};

struct Workload {
  std::string name;
  std::string source;  // names the file in messages
  std::string text;
  int64_t batch = 0;
  std::vector<Input> inputs;
  std::optional<LossKind> loss;
  Optimizer optimizer;
  std::vector<Layer> layers;
  int layer_count = 0;
  // For each result, the kinds of the layers that read it; null for the loss.
  std::map<Source, std::vector<const LayerKind*>> readers;
};

Workload parse_workload(const std::string& text, const std::string& source);

// The same for files that mean the same model and optimizer, however they spell it. Leaves out name and batch.
std::string canonical_form(const Workload& workload);

}  // namespace trainsoak
