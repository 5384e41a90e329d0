#pragma once

#include <set>

#include "layers/model.hpp"
#include "layers/value.hpp"

namespace trainsoak {

// Adds steps to a model, up to their loss. All but build() is for the layers' shape rules, and goes by the layer that
// is being built.
class ForwardBuilder {
 public:
  ForwardBuilder(const Workload& workload, DataCounts data, Model& model);

  Step build(const StepShape& shape);

  [[nodiscard]] int64_t batch() const { return step_.batch_size; }
  [[nodiscard]] bool trains() const { return step_.trains; }
  // The layer's own.
  [[nodiscard]] uint64_t seed() const;
  [[nodiscard]] const Graph& graph() const { return graph_; }
  // Whether its result is read by one layer alone, and that does a ReLU.
  [[nodiscard]] bool reader_takes_relu() const;

  // Gives the result of the last, or x if there is none.
  Value add_layers(const std::vector<Layer>& layers, Value x);
  void describe_as(std::string description) { graph_.layers[layer_->number] = std::move(description); }

  template <class Op>
  void emit(Op op) {
    step_.operations.emplace_back(layer_->number, Pass::forward, std::move(op));
  }

  // The last operation, if it is of this kind and x is its result and nobody else's concern.
  template <class Op>
  Op* producer_of(const Value& x) {
    Op* const op = step_.operations.empty() ? nullptr : step_.operations.back().as<Op>();
    return op != nullptr && op->output == x.tensor && !shared_.contains(x.tensor) ? op : nullptr;
  }

  // The same but for its tensor, which is new and has the batch.
  Value make(Value like);
  TensorId add_tensor(const std::string& name, Shape shape, Role role);
  // The same tensor in every step.
  TensorId add_lasting(const std::string& name, const Shape& shape, Role role, Initial initial = {});
  // Those of the layer that the key "weights" names, if it does.
  TensorId add_weights(const std::string& name, const Shape& shape, const Initial& initial);

  // With the batch, and stored in that order. It is copied if need be.
  Value laid_out(Value x, const AxisOrder& order);
  Value batched(const Value& x) { return laid_out(x, x.order); }
  Value as_image(const Value& x);

  // The axis of x that a key names.
  [[nodiscard]] int axis(const char* key, const Value& x) const;
  // One number for each of an image's sizes.
  [[nodiscard]] Shape per_axis(const char* key, const Value& image) const;
  [[nodiscard]] int64_t checked_elements(const Shape& shape, int most_bits = 40) const;
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  Value add_layer(const Layer& layer);
  void note(Source source, const Value& value);
  StoredSet add_set(const std::string& name, int64_t count, bool is_synthetic);
  void add_loads(const StoredSet& set, TensorId labels, bool shuffles);

  const Workload& workload_;
  Model& model_;
  Graph& graph_;
  Layer input_layer_{.place = "input"};
  Layer loss_layer_{.number = workload_.layer_count + 1, .place = "layers"};
  const Layer* layer_ = &input_layer_;
  std::map<std::pair<int, std::string>, TensorId> lasting_;
  Step step_;
  std::map<Source, Value> values_;
  std::set<TensorId> shared_;
};

}  // namespace trainsoak
