#pragma once

#include <map>

#include "layers/model.hpp"

namespace trainsoak {

// Adds steps to a model, up to their loss. A ReLU or a residual sum joins the operation before it where it can.
class ForwardBuilder {
 public:
  ForwardBuilder(const Workload& workload, DataCounts data, Model& model);

  Step build(const StepShape& shape);

 private:
  struct Value {
    TensorId tensor = kNoTensor;
    int64_t channels = 0;
    std::vector<int64_t> sizes{};
    bool is_shared = false;  // another branch needs it as it is

    [[nodiscard]] std::string shape() const;
  };

  Value add_layers(const std::vector<Layer>& layers, Value x);
  Value add_layer(const Layer& layer, const Value& x, bool after_relu);
  Value add_product(const Layer& layer, const Value& x);
  Value add_activation(const Layer& layer, const Value& x);
  Value add_batch_norm(const Layer& layer, const Value& x);
  Value add_max_pool(const Layer& layer, const Value& x, bool after_relu);
  Value add_residual(const Layer& layer, Value x);
  void add_loss(const Value& logits, TensorId labels);

  [[nodiscard]] Window window_of(const Layer& layer, const Value& x) const;
  // The last operation, if it is of this kind and x is its result and nobody else's concern.
  template <class Op>
  Op* producer_of(const Value& x);
  Value make_value(const Layer& layer, int64_t channels, std::vector<int64_t> sizes);
  TensorId add_tensor(int layer, const std::string& name, int64_t elements, Role role);
  // The same tensor in every step.
  TensorId add_lasting(const Layer& layer, const std::string& name, int64_t elements, Role role, Initial initial);
  StoredSet add_set(const std::string& name, int64_t count, Role role);
  [[nodiscard]] int64_t checked_product(const Layer& layer, const std::vector<int64_t>& factors, int most_bits) const;
  [[noreturn]] void fail(const Layer& layer, const std::string& problem) const;

  const Workload& workload_;
  Model& model_;
  Graph& graph_;
  Layer input_layer_{.place = "input"};
  int64_t stored_elements_;
  std::map<std::pair<int, std::string>, TensorId> lasting_;
  Step step_;
};

}  // namespace trainsoak
