// The walk through the graph, and the operations that only move elements or work on each alone.
#include "tools/import/translator.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace trainsoak::import {
namespace {

using Handler = Result (Translator::*)(const Node&);

Handler handler_of(const Node& node) {
  static const std::vector<std::pair<std::vector<std::string_view>, Handler>> handlers{
      {{"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Cast", "CastLike", "Expand"}, &Translator::pass_on},
      {{"Relu", "Sigmoid", "Tanh", "Gelu", "Clip", "Neg", "Pow"}, &Translator::activation},
      {{"Add", "Sub", "Mul", "Div"}, &Translator::arithmetic},
      {{"LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "HardSwish", "Mish", "Swish", "Softplus", "HardSigmoid"},
       &Translator::like_activation},
      {{"InstanceNormalization", "GroupNormalization"}, &Translator::group_norm},
      {{"Pad"}, &Translator::pad},
      {{"Loop", "ConcatFromSequence"}, &Translator::bag},
      {{"Dropout"}, &Translator::dropout},
      {{"Softmax"}, &Translator::softmax},
      {{"Gemm"}, &Translator::gemm},
      {{"MatMul"}, &Translator::matmul},
      {{"Conv", "ConvTranspose", "MaxPool", "AveragePool"}, &Translator::window},
      {{"BatchNormalization"}, &Translator::batch_norm},
      {{"LayerNormalization", "RMSNormalization"}, &Translator::row_norm},
      {{"Resize"}, &Translator::resize},
      {{"Attention"}, &Translator::fused_attention},
      {{"Transpose"}, &Translator::transpose},
      {{"Concat"}, &Translator::concat},
      {{"Gather", "GatherND"}, &Translator::gather},
      {{"ReduceMean", "ReduceSum", "ReduceMax", "GlobalAveragePool", "GlobalMaxPool"}, &Translator::reduce}};
  for (const auto& [types, handler] : handlers) {
    if (node.domain().empty() && std::ranges::contains(types, node.op_type())) return handler;
  }
  return nullptr;
}

// Such nodes usually belong to shapes, masks or a layer that is spelled out.
bool is_usually_absorbed(const Node& node) {
  return is_any_of(node, {"Constant",      "ConstantOfShape",
                          "Shape",         "Size",
                          "Range",         "Trilu",
                          "Where",         "Equal",
                          "Less",          "Greater",
                          "LessOrEqual",   "GreaterOrEqual",
                          "And",           "Or",
                          "Not",           "IsNaN",
                          "Mod",           "Floor",
                          "Sqrt",          "Reciprocal",
                          "Erf",           "Slice",
                          "Split",         "SplitToSequence",
                          "SequenceAt",    "LogSoftmax",
                          "SequenceEmpty", "Max",
                          "Min",           "CumSum",
                          "Cos",           "Sin"});
}

}  // namespace

Shape slim(const Shape& shape) {
  Shape kept = shape;
  std::erase(kept, 1);
  return kept.empty() ? Shape{1} : kept;
}

Shape rows_of(const Shape& shape) {
  Shape rows = slim(shape);
  if (shape.back() == 1 && rows.back() != 1) rows.push_back(1);
  return rows;
}

int slim_axis(const Shape& shape, int axis) {
  return axis - static_cast<int>(std::ranges::count(std::span(shape).first(axis), 1));
}

Result Translator::result_of(Name name) {
  if (const auto known = results_.find(name); known != results_.end()) return known->second;
  try {
    return results_[name] = translate(name);
  } catch (const Unsupported& gap) {
    // It goes on, to find all the others.
    const Node& node = *graph_.at(name).producer;
    missing_[node.op_type() + (gap.detail.empty() ? "" : " " + gap.detail)].push_back(&node);
    for (Name input : node.input()) {
      if (!input.empty() && graph_.is_data(input)) result_of(input);
    }
    return results_[name] = draft_.add_input({}, slim(graph_.sample_shape(name)), false);
  }
}

void Translator::check() const {
  auto missing = missing_;
  for (const Node* const node : graph_.unshaped())
    missing[node->op_type() +
            (handler_of(*node) != nullptr && node->op_type() != "Loop" ? " with a size that depends on the data" : "")]
        .push_back(node);
  // Nothing after those could be followed.
  for (const Node& node : graph_.proto().node()) {
    if (!graph_.unshaped().empty() && handler_of(node) == nullptr && !is_usually_absorbed(node) &&
        !std::ranges::contains(graph_.unshaped(), &node))
      missing[node.op_type()].push_back(&node);
  }
  std::vector<std::string> gaps;
  gaps.reserve(missing.size());
  for (const auto& [what, nodes] : missing) {
    gaps.push_back(std::format("{:.100} (node {:?}{})", what, nodes.front()->name().substr(0, 100),
                               nodes.size() > 1 ? std::format(" and {} more", nodes.size() - 1) : ""));
  }
  if (!gaps.empty())
    throw InputError("has operations that trainsoak cannot train: {}. Put operations from docs/onnx.md in their place",
                     join(gaps, "; "));
}

Result Translator::translate(Name name) {
  const Tensor& tensor = graph_.at(name);
  const Shape shape = graph_.sample_shape(name);
  if (!graph_.is_data(name))
    return draft_.add("parameter", {{"shape", slim(shape)}, {"trains", tensor.is_learnt}}, {}, slim(shape));
  if (tensor.producer == nullptr) {
    const Shape sample = shape.size() > 1 ? Shape(shape.begin() + 1, shape.end()) : Shape{1};
    // as_image() may yet say otherwise.
    return draft_.add_input(sample.size() == 2 ? Json{{"sequence", true}} : Json::object(), sample, sample.size() > 2);
  }
  if (!tensor.whole.empty()) return part(tensor);
  if (const std::optional<Gated> gated = find_gated(graph_, name)) {
    return draft_.apply(gated->kind == Gated::Kind::silu ? "silu" : "gelu",
                        gated->kind == Gated::Kind::gelu_tanh ? Json{{"approximate", true}} : Json(),
                        result_of(gated->input));
  }
  if (const std::optional<RowNorm> norm = find_row_norm(graph_, name)) return normalized(*norm, as_rows(norm->input));
  if (const std::optional<std::string> rows = find_unit_rows(graph_, name)) return unit_rows(*rows);
  if (const std::optional<Linear> found = find_linear(graph_, name)) return linear(*found, shape.back());
  if (const std::optional<Result> attended =
          find_attention(graph_, name).and_then([&](const Attention& found) { return attention(found); }))
    return *attended;
  const Handler handler = handler_of(*tensor.producer);
  if (handler == nullptr) throw Unsupported{};
  if (tensor.producer->output(0) != name && tensor.bag.empty()) throw Unsupported{"with its second result"};
  return (this->*handler)(*tensor.producer);
}

Result Translator::as_rows(Name name) {
  Result x = result_of(name);
  const Shape shape = graph_.sample_shape(name);
  if (shape.empty()) return x;
  if (!x.is_image && x.shape.back() == shape.back()) return x;
  const Shape rows = rows_of(shape);
  const Result viewed = draft_.reshaped(x, rows);
  return viewed.is_image ? draft_.add("reshape", {{"shape", rows}}, {x}, rows) : viewed;
}

Result Translator::as_image(Name name) {
  const Shape shape = graph_.sample_shape(name);
  if (shape.size() < 2 || shape.size() > 5 || shape.front() != 1)
    throw Unsupported{"on more than one image for each sample"};
  Result x = result_as(name, {shape.begin() + 1, shape.end()});
  if (graph_.at(name).producer == nullptr) {
    draft_.keys_of(x).erase("sequence");
    results_[name].is_image = x.shape.size() > 1;
  }
  return x;
}

Result Translator::operand(Name name, Name beside, int free_axis) {
  const Shape wide = graph_.sample_shape(beside);
  Shape own = graph_.sample_shape(name);
  own.insert(own.begin(), wide.size() - own.size(), 1);
  Shape shape;
  for (int axis = 0; axis < std::ssize(wide); ++axis) {
    // A fixed tensor may have been repeated for the batch.
    if (wide[axis] > 1) shape.push_back(axis == free_axis ? own[axis] : std::min(own[axis], wide[axis]));
  }
  if (shape.empty()) shape = {1};
  if (graph_.is_data(name)) return result_as(name, shape);
  return draft_.add("parameter", {{"shape", shape}, {"trains", graph_.at(name).is_learnt}}, {}, shape);
}

Result Translator::pass_on(const Node& node) {
  Result x = result_of(node.input(0));
  const Shape shape = slim(graph_.sample_shape(node.output(0)));
  if (!graph_.at(node.output(0)).is_real()) throw Unsupported{"to whole numbers"};
  if (elements_in(shape) == elements_in(x.shape)) return x;
  if (node.op_type() != "Expand") throw Unsupported{};
  const Result zeros = draft_.add("parameter", {{"shape", shape}, {"deviation", 0}, {"trains", false}}, {}, shape);
  return draft_.add("add", {}, {operand(node.input(0), node.output(0)), zeros}, shape);
}

Result Translator::activation(const Node& node) {
  const Result x = result_of(node.input(0));
  const std::optional<double> second = has_input(node, 1) ? graph_.scalar(node.input(1)) : std::nullopt;
  if (node.op_type() == "Neg") return draft_.apply("scale", {{"factor", -1}}, x);
  if (node.op_type() == "Pow" && second == 2) return draft_.add("multiply", {}, {x, x}, x.shape, x.is_image);
  if (node.op_type() == "Gelu")
    return draft_.apply("gelu", {{"approximate", text(node, "approximate", "none") == "tanh"}}, x);
  if (node.op_type() == "Pow" || (node.op_type() == "Clip" && second != 0)) throw Unsupported{};
  if (node.op_type() == "Clip") notes_.insert("ReLU6 is trained as ReLU");
  return draft_.apply(node.op_type() == "Sigmoid" ? "sigmoid" : (node.op_type() == "Tanh" ? "tanh" : "relu"), {}, x);
}

Result Translator::arithmetic(const Node& node) {
  const bool multiplies = is_any_of(node, {"Mul", "Div"});
  const bool inverts = is_any_of(node, {"Sub", "Div"});  // its second input
  if (node.op_type() == "Div" && graph_.is_data(node.input(1))) throw Unsupported{"by data"};
  for (const int side : {1, 0}) {
    const std::optional<double> number = graph_.scalar(node.input(side));
    if (!number) continue;
    Json keys{
        {multiplies ? "factor" : "offset", !inverts || side == 0 ? *number : (multiplies ? 1 / *number : -*number)}};
    if (inverts && side == 0) keys["factor"] = -1;
    return draft_.apply("scale", keys, result_of(node.input(1 - side)));
  }
  Name output = node.output(0);
  const Shape shape = slim(graph_.sample_shape(output));
  const auto is_whole = [&](Name input) { return graph_.is_data(input) && slim(graph_.sample_shape(input)) == shape; };
  std::vector<Result> sides;
  if (std::ranges::all_of(node.input(), is_whole)) {
    sides = {result_of(node.input(0))};
    sides.push_back(result_as(node.input(1), sides[0].shape));
  } else {
    sides = {operand(node.input(0), output), operand(node.input(1), output)};
    for (const int side : {0, 1}) {
      if (multiplies && !graph_.is_data(node.input(side))) draft_.keys_of(sides[side])["mean"] = 1;
    }
  }
  if (node.op_type() == "Sub" && graph_.is_data(node.input(1)))
    sides[1] = draft_.apply("scale", {{"factor", -1}}, sides[1]);
  const Result& widest =
      std::ranges::max(sides[0], sides[1], {}, [](const Result& side) { return elements_in(side.shape); });
  const bool is_widest = elements_in(widest.shape) == elements_in(shape);
  return draft_.add(multiplies ? "multiply" : "add", {}, sides, is_widest ? widest.shape : shape,
                    is_widest && widest.is_image);
}

Result Translator::dropout(const Node& node) {
  const double share = dropped_share(graph_, node);
  return share > 0 ? draft_.apply("dropout", {{"p", share}}, result_of(node.input(0))) : result_of(node.input(0));
}

Result Translator::softmax(const Node& node) {
  Shape shape = graph_.sample_shape(node.input(0));
  const int axis = axis_in(integer(node, "axis", graph_.opset() < 13 ? 1 : -1), static_cast<int>(shape.size()));
  if (graph_.opset() < 13) {
    shape[axis] = elements_in(std::span(shape).subspan(axis));
    shape.resize(axis + 1);
  }
  if (shape[axis] == 1) throw Unsupported{"over one element, or over the batch"};
  return draft_.apply("softmax", {{"axis", slim_axis(shape, axis)}}, result_as(node.input(0), slim(shape)));
}

Result Translator::transpose(const Node& node) {
  const Shape shape = graph_.sample_shape(node.input(0));
  Shape given = graph_.integers(node, "perm");
  if (given.empty())
    given = {std::from_range, std::views::iota(0, static_cast<int>(shape.size())) | std::views::reverse};
  Shape axes;
  for (const int64_t axis : given) {
    if (shape.at(axis) > 1) axes.push_back(slim_axis(shape, static_cast<int>(axis)));
  }
  return std::ranges::is_sorted(axes) ? result_of(node.input(0))
                                      : draft_.transposed(result_as(node.input(0), slim(shape)), axes);
}

Result Translator::concat(const Node& node) {
  const Shape shape = graph_.sample_shape(node.output(0));
  const int axis = axis_in(integer(node, "axis", 0), static_cast<int>(shape.size()));
  std::vector<Result> parts;
  for (Name input : node.input()) {
    if (elements_in(graph_.at(input).shape) > 0) parts.push_back(operand(input, node.output(0), axis));
  }
  if (parts.size() == 1) return parts.front();
  return draft_.add("concat", {{"axis", slim_axis(shape, axis)}}, parts, slim(shape), parts.at(0).is_image);
}

Result Translator::pick(const Result& x, int axis, const Shape& places) {
  Shape shape = x.shape;
  shape[axis] = std::ssize(places);
  if (places.empty()) throw Unsupported{"of nothing"};
  if (!std::ranges::equal(places, std::views::iota(places.front(), places.front() + shape[axis])))
    return draft_.add("gather", {{"axis", axis}, {"indices", places}}, {x}, shape, x.is_image);
  return shape == x.shape ? x
                          : draft_.add("split", {{"axis", axis}, {"start", places.front()}, {"size", shape[axis]}}, {x},
                                       shape, x.is_image);
}

Result Translator::part(const Tensor& tensor) {
  const Tensor& whole = graph_.at(tensor.whole);
  const Shape shape = graph_.sample_shape(tensor.whole);
  Result x = result_as(tensor.whole, slim(shape));
  for (const Range& range : tensor.ranges) {
    if (range.count == whole.shape[range.axis] && range.step == 1) continue;
    if (shape[range.axis] != whole.shape[range.axis] || shape[range.axis] == 1 || range.count > 1 << 24)
      throw Unsupported{"of the batch"};
    Shape places(range.count);
    for (int64_t i = 0; i < range.count; ++i) places[i] = range.start + i * range.step;
    x = pick(x, slim_axis(shape, range.axis), places);
  }
  return x;
}

Result Translator::gather(const Node& node) {
  if (!graph_.is_data(node.input(0))) return embedding(node);
  const Values* const indices =
      graph_.at(node.input(1)).source == Tensor::Source::fixed ? graph_.values(node.input(1)) : nullptr;
  if (indices == nullptr || integer(node, "batch_dims", 0) != 0)
    throw Unsupported{"with indices that are not in the file"};
  const Shape shape = graph_.sample_shape(node.input(0));
  const bool is_plain = node.op_type() == "Gather";
  // GatherND's index has a number for each of the first axes.
  const int first = is_plain ? axis_in(integer(node, "axis", 0), static_cast<int>(shape.size())) : 0;
  const std::span sizes = std::span(shape).subspan(first, is_plain ? 1 : graph_.at(node.input(1)).shape.back());
  Shape places;
  for (const auto index : std::views::chunk(*indices, std::ssize(sizes))) {
    int64_t& place = places.emplace_back();
    for (const auto [size, i] : std::views::zip(sizes, index))
      place = place * size + static_cast<int64_t>(i) + (i < 0 ? size : 0);
  }
  Shape merged{elements_in(std::span(shape).first(first)), elements_in(sizes),
               elements_in(std::span(shape).subspan(first + sizes.size()))};
  if (merged[1] == 1) throw Unsupported{"of the batch"};
  return pick(result_as(node.input(0), slim(merged)), slim_axis(merged, 1), places);
}

Result Translator::reduce(const Node& node) {
  const Shape shape = graph_.sample_shape(node.input(0));
  const int rank = static_cast<int>(shape.size());
  std::set<int> axes;
  for (const int64_t axis : graph_.integers(node, "axes", 1)) axes.insert(axis_in(axis, rank));
  const std::set<int> pixels(std::from_range, std::views::iota(std::min(2, rank), rank));
  if (node.op_type().contains("Max")) notes_.insert("The maximum along an axis is trained as the mean");
  if (node.op_type().starts_with("Global") ||
      (node.op_type() != "ReduceSum" && axes == pixels && result_of(node.input(0)).is_image))
    return draft_.add("global_avg_pool", {}, {as_image(node.input(0))}, {shape.at(1)});
  if (axes.empty()) throw Unsupported{"over the batch"};
  Result x = result_as(node.input(0), slim(shape));
  for (const int axis : std::views::reverse(axes)) {
    if (shape[axis] == 1) continue;
    Shape rest = x.shape;
    rest.erase(rest.begin() + slim_axis(shape, axis));
    x = draft_.add(node.op_type() == "ReduceSum" ? "sum" : "mean", {{"axis", slim_axis(shape, axis)}}, {x}, slim(rest));
  }
  return x;
}

}  // namespace trainsoak::import
