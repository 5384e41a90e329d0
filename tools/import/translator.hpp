#pragma once

#include <set>

#include "tools/import/draft.hpp"
#include "tools/import/patterns.hpp"

namespace trainsoak::import {

// Turns ONNX tensors into layers, backwards from the one that is asked for. So masks and shapes are never reached.
class Translator {
 public:
  Translator(Graph& graph, Draft& draft) : graph_(graph), draft_(draft) {}

  Result result_of(Name name);
  // Throws InputError with every operation that could not be translated.
  void check() const;
  // For the user, on where the workload may differ from the model.
  [[nodiscard]] const std::set<std::string>& notes() const { return notes_; }

  // Each of these gives the node's first result, or throws Unsupported.
  Result pass_on(const Node& node);
  Result activation(const Node& node);
  Result arithmetic(const Node& node);
  Result dropout(const Node& node);
  Result softmax(const Node& node);
  Result gemm(const Node& node);
  Result matmul(const Node& node);
  Result window(const Node& node);
  Result batch_norm(const Node& node);
  Result row_norm(const Node& node);
  Result resize(const Node& node);
  Result fused_attention(const Node& node);
  Result transpose(const Node& node);
  Result concat(const Node& node);
  Result gather(const Node& node);
  Result reduce(const Node& node);
  Result like_activation(const Node& node);
  Result group_norm(const Node& node);
  Result pad(const Node& node);
  Result bag(const Node& node);

  // What follows the type of the node, as in "with ceil_mode".
  struct Unsupported {
    std::string detail;
  };

 private:
  Result translate(Name name);
  // In a shape with as many elements.
  Result result_as(Name name, const Shape& shape) { return draft_.reshaped(result_of(name), shape); }
  // With the width of its last axis.
  Result as_rows(Name name);
  Result as_image(Name name);
  // For data or a fixed tensor, with the axes of `beside` that are not 1.
  Result operand(Name name, Name beside, int free_axis = -1);
  Result part(const Tensor& tensor);
  Result pick(const Result& x, int axis, const Shape& places);
  Result embedding(const Node& node);
  Result look_up(Name table, Name ids);
  Result padded(Result x, int axis, int64_t before, int64_t after);
  Result unit_rows(Name name);
  // An exporter may make up a bias of zeros.
  [[nodiscard]] bool has_bias(const Node& node) const {
    return has_input(node, 2) && graph_.at(node.input(2)).is_learnt;
  }
  Result linear(const Linear& found, int64_t out);
  Result normalized(const RowNorm& found, const Result& x);
  std::optional<Result> attention(const Attention& found, bool is_causal = false);
  Result attend(std::vector<Result> sides, int64_t heads, const Attention& found, bool is_causal);
  bool hides_the_future(Name mask, int64_t queries, int64_t keys);

  Graph& graph_;
  Draft& draft_;
  std::map<std::string, Result> results_;
  std::vector<std::pair<std::string, Result>> tables_;  // of embeddings
  std::map<std::string, std::vector<const Node*>> missing_;
  std::set<std::string> notes_;
};

// Without its axes of 1, but for one if all are.
Shape slim(const Shape& shape);
// The same, but with its last axis whatever its size.
Shape rows_of(const Shape& shape);
// Of that axis, which is not 1, in slim(shape).
int slim_axis(const Shape& shape, int axis);

}  // namespace trainsoak::import
