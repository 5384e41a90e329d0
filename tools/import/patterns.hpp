#pragma once

#include "tools/import/onnx_graph.hpp"

// Layers that exporters spell out in small operations. Each is looked for backwards from its result.
namespace trainsoak::import {

// A tensor that is `core` times a number.
struct Scaled {
  std::string core;
  double factor = 1;
};
Scaled unscaled(Graph& graph, Name name);

struct Gated {
  enum class Kind : uint8_t { silu, gelu, gelu_tanh };
  Kind kind;
  std::string input;
};
std::optional<Gated> find_gated(Graph& graph, Name result);

struct RowNorm {
  std::string input;
  bool centres;
  double epsilon;
  bool has_bias = false;
};
std::optional<RowNorm> find_row_norm(Graph& graph, Name result);

// What it is the rows of, each divided by its length.
std::optional<std::string> find_unit_rows(Graph& graph, Name result);

struct Linear {
  std::string input;
  std::string weights;
  bool has_bias;
};
std::optional<Linear> find_linear(Graph& graph, Name result);

// Queries and values are [..., position, depth].
struct Attention {
  std::string queries{};
  std::string keys{};
  std::string values{};
  bool has_transposed_keys = true;
  double factor = 1;
  double dropout = 0;
  std::vector<std::string> masks{};
};
std::optional<Attention> find_attention(Graph& graph, Name result);

// 0 unless it is in training.
double dropped_share(Graph& graph, const Node& dropout);

}  // namespace trainsoak::import
