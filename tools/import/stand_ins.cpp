// Operations that have no layer of their own. They are put together from others, or trained as one that costs as much.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "tools/import/translator.hpp"

namespace trainsoak::import {

Result Translator::like_activation(const Node& node) {
  const char* type = "relu";
  if (is_any_of(node, {"HardSwish", "Mish", "Swish", "Softplus"})) type = "silu";
  if (node.op_type() == "HardSigmoid") type = "sigmoid";
  notes_.insert(std::format("{} is trained as {}", node.op_type(), type));
  return draft_.apply(type, {}, result_of(node.input(0)));
}

// PyTorch writes group norm as instance norm of the groups, with its scale and shift apart.
Result Translator::group_norm(const Node& node) {
  const Shape shape = graph_.sample_shape(node.input(0));
  const int64_t groups = integer(node, "num_groups", shape.at(1));
  const Shape rows = slim({groups, elements_in(shape) / std::max<int64_t>(groups, 1)});
  Result x = draft_.add("reshape", {{"shape", rows}}, {result_of(node.input(0))}, rows);
  x = draft_.apply("layer_norm", {{"affine", false}}, x);
  if (node.op_type() == "InstanceNormalization") return x;
  const Shape column{shape[1], 1};
  x = draft_.reshaped(x, {shape[1], elements_in(shape) / shape[1]});
  x = draft_.add("multiply", {}, {x, draft_.add("parameter", {{"shape", column}, {"mean", 1}}, {}, column)}, x.shape);
  return draft_.add("add", {}, {x, draft_.add("parameter", {{"shape", column}}, {}, column)}, x.shape);
}

Result Translator::unit_rows(Name name) {
  const Result x = draft_.apply("rms_norm", {{"affine", false}}, as_rows(name));
  return draft_.apply("scale", {{"factor", 1 / std::sqrt(static_cast<double>(x.shape.back()))}}, x);
}

Result Translator::padded(Result x, int axis, int64_t before, int64_t after) {
  if (before < 0 || after < 0) throw Unsupported{"that crops"};
  if (before + after == 0) return x;
  Shape shape = x.shape;
  const auto zeros = [&](int64_t size) {
    shape.at(axis) = size;
    return draft_.add("parameter", {{"shape", shape}, {"deviation", 0}, {"trains", false}}, {}, shape);
  };
  std::vector parts{x};
  if (before > 0) parts.insert(parts.begin(), zeros(before));
  if (after > 0) parts.push_back(zeros(after));
  shape[axis] = before + x.shape[axis] + after;
  return draft_.add("concat", {{"axis", axis}}, parts, shape, x.is_image);
}

Result Translator::pad(const Node& node) {
  const Shape from = graph_.sample_shape(node.input(0));
  const Shape to = graph_.sample_shape(node.output(0));
  if (from == to) return result_of(node.input(0));
  if (text(node, "mode", "constant") != "constant")
    notes_.insert("Padding by reflection or repetition is trained as zeros");
  const Shape pads = graph_.integers(node, "pads", 1);
  Shape kept;
  for (const auto [inner, outer] : std::views::zip(from, to)) {
    if (outer > 1) kept.push_back(inner);
  }
  Result x = result_as(node.input(0), kept);
  for (int axis = 0; axis < std::ssize(to); ++axis) {
    const int64_t before = pads.size() == 2 * to.size() ? pads[axis] : 0;
    x = padded(x, slim_axis(to, axis), before, to[axis] - from[axis] - before);
  }
  return x;
}

Result Translator::bag(const Node& node) {
  if (node.op_type() == "ConcatFromSequence") return result_of(node.input(0));
  const std::vector<std::string>& sources = graph_.at(node.output(0)).bag;
  const Result rows = sources.size() == 1 ? result_of(sources[0]) : look_up(sources.at(0), sources.at(1));
  const int64_t width = rows.shape.back();
  return draft_.add("sum", {}, {draft_.reshaped(rows, {elements_in(rows.shape) / width, width})}, {width});
}

}  // namespace trainsoak::import
