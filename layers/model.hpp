#pragma once

#include "kernels/graph.hpp"
#include "layers/workload.hpp"

namespace trainsoak {

enum class StepKind : uint8_t { train, infer, test };

struct StepShape {
  int64_t batch = 0;
  StepKind kind = StepKind::train;
  int quarters = 4;  // of each size of an image
};

// Zero stands for synthetic data, and for no test set.
struct DataCounts {
  int64_t train = 0;
  int64_t test = 0;
};

// A tensor starts uniform in centre ± spread, unless its values are given.
struct Initial {
  TensorId tensor = kNoTensor;
  float centre = 0;
  float spread = 0;
  std::vector<float> values{};
};

struct StoredSet {
  std::vector<TensorId> samples{};  // for each input
  TensorId labels = kNoTensor;
};

// What the loss needs for one sample: so many labels at each of so many positions.
struct Labelling {
  LossKind loss = LossKind::cross_entropy;
  int64_t classes = 0;  // 0 where a label is any number
  int64_t positions = 1;
  int64_t width = 1;

  [[nodiscard]] int64_t count() const { return positions * width; }
};

struct Model {
  Graph graph;
  std::vector<Initial> initial;
  std::vector<Input> inputs;
  Labelling labels;  // of the first step
  StoredSet train_set;
  StoredSet test_set;
  uint64_t seed = 0;
};

Shape sample_shape(const Input& input, int quarters);

// Forward, loss, backward and update for each shape. Throws InputError where layers do not fit together.
Model build_model(const Workload& workload, const std::vector<StepShape>& shapes, DataCounts data, uint64_t seed);

// Batch sizes, a short last batch among them, and smaller images where the model allows. The workload's own is first.
std::vector<StepShape> rotating_shapes(const Workload& workload, bool may_resize);

}  // namespace trainsoak
