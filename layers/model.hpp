#pragma once

#include "kernels/graph.hpp"
#include "layers/workload.hpp"

namespace trainsoak {

enum class StepKind : uint8_t { train, infer, test };

struct StepShape {
  int64_t batch = 0;
  std::vector<int64_t> input{};  // no larger than the workload's
  StepKind kind = StepKind::train;
};

// Zero stands for synthetic data, and for no test set.
struct DataCounts {
  int64_t train = 0;
  int64_t test = 0;
};

// A tensor starts uniform in centre ± spread.
struct Initial {
  TensorId tensor = kNoTensor;
  float centre = 0;
  float spread = 0;
};

struct StoredSet {
  TensorId samples = kNoTensor;
  TensorId labels = kNoTensor;
};

struct Model {
  Graph graph;
  std::vector<Initial> initial;
  StoredSet train_set;
  StoredSet test_set;
  int64_t classes = 0;
  int64_t channels = 0;  // of the input
  uint64_t seed = 0;
};

// Forward, loss, backward and update for each shape. Throws InputError where layers do not fit together.
Model build_model(const Workload& workload, const std::vector<StepShape>& shapes, DataCounts data, uint64_t seed);

// Batch sizes, a short last batch among them, and smaller images where the model allows. The workload's own is first.
std::vector<StepShape> rotating_shapes(const Workload& workload, bool may_resize);

}  // namespace trainsoak
