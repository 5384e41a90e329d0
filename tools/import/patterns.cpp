#include "tools/import/patterns.hpp"

#include <algorithm>
#include <cmath>

namespace trainsoak::import {
namespace {

using Sides = std::pair<std::string, std::string>;

std::string uncast(Graph& graph, std::string name) {
  for (const Node* node = nullptr;
       (node = graph.at(name).producer) != nullptr && is_any_of(*node, {"Cast", "CastLike", "Identity"});)
    name = node->input(0);
  return name;
}

// Null unless such a node makes it.
const Node* made_by(Graph& graph, Name name, std::string_view type) {
  const Node* const node = graph.at(uncast(graph, name)).producer;
  return node != nullptr && node->op_type() == type ? node : nullptr;
}

// The two inputs of such a node, and for Add and Mul also the other way round.
std::vector<Sides> sides_of(Graph& graph, Name name, std::string_view type) {
  const Node* const node = made_by(graph, name, type);
  if (node == nullptr) return {};
  std::vector<Sides> sides{{uncast(graph, node->input(0)), uncast(graph, node->input(1))}};
  if (type == "Add" || type == "Mul") sides.emplace_back(uncast(graph, node->input(1)), uncast(graph, node->input(0)));
  return sides;
}

// Whether it is worked out from x alone, element by element.
bool is_function_of(Graph& graph, Name name, Name x, int depth = 8) {
  if (name == x || graph.scalar(name)) return true;
  const Node* const node = graph.at(name).producer;
  return depth > 0 && node != nullptr && is_any_of(*node, {"Add", "Mul", "Div", "Pow", "Cast"}) &&
         std::ranges::all_of(node->input(), [&](Name input) { return is_function_of(graph, input, x, depth - 1); });
}

// What it is the mean of, along the last axis.
std::optional<std::string> row_mean_of(Graph& graph, Name name) {
  const Node* const mean = made_by(graph, name, "ReduceMean");
  if (mean == nullptr || integer(*mean, "keepdims", 1) == 0) return std::nullopt;
  const Shape axes = graph.integers(*mean, "axes", 1);
  const int rank = graph.at(name).rank();
  return axes.size() == 1 && axis_in(axes[0], rank) == rank - 1 ? std::optional(uncast(graph, mean->input(0)))
                                                                : std::nullopt;
}

bool is_square_of(Graph& graph, Name name, Name x) {
  return std::ranges::contains(sides_of(graph, name, "Mul"), Sides(x, x)) ||
         std::ranges::any_of(sides_of(graph, name, "Pow"),
                             [&](const Sides& each) { return each.first == x && graph.scalar(each.second) == 2; });
}

// x / √(mean(x²) + ε)
std::optional<RowNorm> find_standardized(Graph& graph, Name result) {
  std::vector<Sides> quotients = sides_of(graph, result, "Div");
  for (const auto& [x, inverse] : sides_of(graph, result, "Mul")) {
    if (const Node* const reciprocal = made_by(graph, inverse, "Reciprocal"))
      quotients.emplace_back(x, reciprocal->input(0));
    for (const auto& [one, root] : sides_of(graph, inverse, "Div")) {
      if (graph.scalar(one) == 1) quotients.emplace_back(x, root);
    }
  }
  for (const auto& [x, deviation] : quotients) {
    const Node* const root = made_by(graph, deviation, "Sqrt");
    for (const auto& [variance, epsilon] :
         root != nullptr ? sides_of(graph, root->input(0), "Add") : std::vector<Sides>()) {
      const std::optional<std::string> squares = row_mean_of(graph, variance);
      if (!squares || !graph.scalar(epsilon) || !is_square_of(graph, *squares, x)) continue;
      for (const auto& [raw, mean] : sides_of(graph, x, "Sub")) {
        if (row_mean_of(graph, mean) == raw) return RowNorm{raw, true, *graph.scalar(epsilon)};
      }
      return RowNorm{x, false, *graph.scalar(epsilon)};
    }
  }
  return std::nullopt;
}

// What such a node joins with a fixed value for each column.
std::optional<std::string> beside_row(Graph& graph, Name result, std::string_view type) {
  for (const auto& [x, row] : sides_of(graph, result, type)) {
    const Shape& shape = graph.at(row).shape;
    if (!graph.is_data(row) && !shape.empty() && shape.back() == elements_in(shape) &&
        shape.back() == graph.at(result).shape.back())
      return x;
  }
  return std::nullopt;
}

// One step back from attention's shares, or from its scores, that adds no layer of its own.
bool step_back(Graph& graph, std::string& name, Attention& attention) {
  const Node* const node = graph.at(name).producer;
  if (node == nullptr) return false;
  if (const Scaled scaled = unscaled(graph, name); scaled.core != name) {
    attention.factor *= scaled.factor;
    name = scaled.core;
    return true;
  }
  if (node->op_type() == "Dropout") attention.dropout = dropped_share(graph, *node);
  if (only_reshapes(*node) || node->op_type() == "Dropout") {
    name = node->input(0);
    return true;
  }
  if (!is_any_of(*node, {"Add", "Where"})) return false;
  const int last = node->input_size() - 1;
  if (graph.is_data(node->input(last)) == graph.is_data(node->input(last - 1))) return false;
  const int data = graph.is_data(node->input(last)) ? last : last - 1;
  // A condition on the data itself only guards against NaN.
  if (Name mask = node->input(last == 1 ? 1 - data : 0); !graph.is_data(mask)) attention.masks.push_back(mask);
  name = node->input(data);
  return true;
}

}  // namespace

Scaled unscaled(Graph& graph, Name name) {
  for (const char* type : {"Mul", "Div"}) {
    for (const auto& [x, number] : sides_of(graph, name, type)) {
      const std::optional<double> factor = graph.scalar(number);
      if (!factor || !graph.is_data(x)) continue;
      Scaled scaled = unscaled(graph, x);
      scaled.factor *= type == std::string_view("Mul") ? *factor : 1 / *factor;
      return scaled;
    }
  }
  return {uncast(graph, name)};
}

std::optional<Gated> find_gated(Graph& graph, Name result) {
  const Scaled product = unscaled(graph, result);
  for (const auto& [first, second] : sides_of(graph, product.core, "Mul")) {
    if (const Node* const gate = made_by(graph, second, "Sigmoid");
        gate != nullptr && uncast(graph, gate->input(0)) == first && product.factor == 1)
      return Gated{Gated::Kind::silu, first};
    const Scaled x = unscaled(graph, first);
    const Scaled gate = unscaled(graph, second);
    if (std::abs(product.factor * x.factor * gate.factor - 0.5) > 1e-3) continue;
    for (const auto& [curve, one] : sides_of(graph, gate.core, "Add")) {
      const Node* const node = graph.at(curve).producer;
      if (node != nullptr && is_any_of(*node, {"Erf", "Tanh"}) && graph.scalar(one) == 1 &&
          is_function_of(graph, node->input(0), x.core))
        return Gated{node->op_type() == "Erf" ? Gated::Kind::gelu : Gated::Kind::gelu_tanh, x.core};
    }
  }
  return std::nullopt;
}

std::optional<RowNorm> find_row_norm(Graph& graph, Name result) {
  const std::optional<std::string> unshifted = beside_row(graph, result, "Add");
  const std::string scaled = unshifted.value_or(result);
  std::optional<RowNorm> norm = find_standardized(graph, beside_row(graph, scaled, "Mul").value_or(scaled));
  if (norm) norm->has_bias = unshifted.has_value();
  return norm && (norm->centres || !unshifted) ? norm : std::nullopt;
}

std::optional<std::string> find_unit_rows(Graph& graph, Name result) {
  for (const auto& [x, divisor] : sides_of(graph, result, "Div")) {
    const Node* node = graph.at(divisor).producer;
    while (node != nullptr && is_any_of(*node, {"Expand", "Clip", "Max"})) node = graph.at(node->input(0)).producer;
    if (node == nullptr || node->op_type() != "ReduceL2" || node->input(0) != x) continue;
    const Shape axes = graph.integers(*node, "axes", 1);
    if (axes.size() == 1 && axis_in(axes[0], graph.at(x).rank()) == graph.at(x).rank() - 1) return x;
  }
  return std::nullopt;
}

std::optional<Linear> find_linear(Graph& graph, Name result) {
  const std::optional<std::string> unbiased = beside_row(graph, result, "Add");
  for (const auto& [x, weights] : sides_of(graph, unbiased.value_or(result), "MatMul")) {
    if (!graph.is_data(weights) && graph.at(weights).rank() == 2) return Linear{x, weights, unbiased.has_value()};
  }
  return std::nullopt;
}

std::optional<Attention> find_attention(Graph& graph, Name result) {
  const Node* const mixing = made_by(graph, result, "MatMul");
  if (mixing == nullptr || !graph.is_data(mixing->input(1))) return std::nullopt;
  Attention attention{.values = mixing->input(1)};
  std::string name = mixing->input(0);
  while (step_back(graph, name, attention)) {
  }
  const Node* const softmax = made_by(graph, name, "Softmax");
  if (softmax == nullptr || attention.factor != 1 || !attention.masks.empty()) return std::nullopt;
  if (const int rank = graph.at(name).rank();
      axis_in(integer(*softmax, "axis", graph.opset() < 13 ? 1 : -1), rank) != rank - 1)
    return std::nullopt;
  for (name = softmax->input(0); step_back(graph, name, attention);) {
  }
  const Node* const scoring = made_by(graph, name, "MatMul");
  if (scoring == nullptr || !graph.is_data(scoring->input(0)) || !graph.is_data(scoring->input(1))) return std::nullopt;
  const Scaled queries = unscaled(graph, scoring->input(0));
  const Scaled keys = unscaled(graph, scoring->input(1));
  attention.queries = queries.core;
  attention.keys = keys.core;
  attention.factor *= queries.factor * keys.factor;
  return attention;
}

double dropped_share(Graph& graph, const Node& dropout) {
  if (!has_input(dropout, 2) || graph.scalar(dropout.input(2)) != 1) return 0;
  return has_input(dropout, 1) ? graph.scalar(dropout.input(1)).value_or(0.5) : 0.5;
}

}  // namespace trainsoak::import
