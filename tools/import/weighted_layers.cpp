// The layers that have weights or windows, and attention.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "kernels/geometry.hpp"
#include "tools/import/translator.hpp"

namespace trainsoak::import {
namespace {

constexpr double kDeviationOfTiedTable = 0.02;  // as language models have it, or the first loss would be huge

const onnx::TensorProto* stored_behind(const Graph& graph, Name name) {
  const Tensor& tensor = graph.at(name);
  const bool is_view =
      tensor.producer != nullptr && (only_reshapes(*tensor.producer) || tensor.producer->op_type() == "Transpose");
  return is_view ? stored_behind(graph, tensor.producer->input(0)) : tensor.stored;
}

// An exporter may have stored the transpose too.
bool are_the_same(const onnx::TensorProto* table, const onnx::TensorProto* weights) {
  if (table == nullptr || weights == nullptr || table == weights) return table != nullptr && table == weights;
  const std::string_view a = table->raw_data();
  const std::string_view b = weights->raw_data();
  if (table->dims_size() != 2 || !std::ranges::equal(table->dims(), std::views::reverse(weights->dims())) ||
      a.empty() || a.size() != b.size())
    return false;
  const auto rows = static_cast<size_t>(table->dims(0));
  const auto columns = static_cast<size_t>(table->dims(1));
  const size_t width = a.size() / std::max<size_t>(rows * columns, 1);
  return std::ranges::all_of(std::views::iota(size_t{0}, columns), [&](size_t column) {
    return a.substr((rows / 2 * columns + column) * width, width) ==
           b.substr((column * rows + rows / 2) * width, width);
  });
}

// As a mask does that a model keeps, and that was stored outside the file.
bool comes_from_a_square(const Graph& graph, Name name, int depth = 6) {
  const Tensor& tensor = graph.at(name);
  if (tensor.stored != nullptr)
    return tensor.rank() >= 2 && tensor.shape.back() > 1 &&
           elements_in(tensor.shape) == tensor.shape.back() * tensor.shape.back();
  if (tensor.producer == nullptr || depth == 0 || tensor.source == Tensor::Source::data ||
      is_any_of(*tensor.producer, {"Gather", "Shape"}))
    return false;
  return std::ranges::any_of(tensor.producer->input(), [&](Name input) {
    return !input.empty() && comes_from_a_square(graph, input, depth - 1);
  });
}

Json one_or_each(const Shape& values) {
  return std::ranges::count(values, values.front()) == std::ssize(values) ? Json(values.front()) : Json(values);
}

}  // namespace

Result Translator::embedding(const Node& node) {
  if (node.op_type() != "Gather" || graph_.at(node.input(0)).rank() != 2 || integer(node, "axis", 0) != 0)
    throw Unsupported{"that is no embedding"};
  return look_up(node.input(0), node.input(1));
}

// Each has ids of its own, as many as the model looks up.
Result Translator::look_up(Name table, Name ids) {
  const Shape& sizes = graph_.at(table).shape;
  Shape shape = slim(graph_.sample_shape(ids));
  const Result own = draft_.add_input({{"vocabulary", sizes[0]}}, shape, false);
  shape.push_back(sizes[1]);
  return tables_.emplace_back(table, draft_.add("embedding", {{"out", sizes[1]}}, {own}, shape)).second;
}

// Exporters merge parameters that happen to be equal, so only an embedding's table counts as tied.
Result Translator::linear(const Linear& found, int64_t out) {
  Result x = result_of(found.input);
  const bool flattens = x.is_image && graph_.sample_shape(found.input).back() == elements_in(x.shape);
  x = flattens ? draft_.add("flatten", {}, {x}, {elements_in(x.shape)}) : as_rows(found.input);
  Json keys{{"out", out}};
  if (!found.has_bias) keys["bias"] = false;
  for (const auto& [table, owner] : tables_) {
    if (graph_.at(table).shape != Shape{out, x.shape.back()}) continue;
    const onnx::TensorProto* const weights = stored_behind(graph_, found.weights);
    if (!are_the_same(stored_behind(graph_, table), weights)) {
      if (weights != nullptr && weights->raw_data().empty() && weights == graph_.at(found.weights).stored)
        notes_.insert(
            "An fc has the size of an embedding's table, and is not tied to it. If it should be, export with "
            "optimize=False");
      continue;
    }
    keys["weights"] = owner.number;
    draft_.keys_of(owner)["deviation"] = kDeviationOfTiedTable;
  }
  Shape shape = x.shape;
  shape.back() = out;
  return draft_.add("fc", keys, {x}, shape);
}

Result Translator::gemm(const Node& node) {
  if (graph_.is_data(node.input(1)) || integer(node, "transA", 0) != 0 ||
      (has_input(node, 2) && graph_.is_data(node.input(2))))
    throw Unsupported{"that is no fully connected layer"};
  return linear({node.input(0), node.input(1), has_bias(node)}, graph_.at(node.output(0)).shape.back());
}

Result Translator::matmul(const Node& node) {
  std::vector<Result> sides;
  for (Name input : node.input()) {
    const Shape shape = graph_.sample_shape(input);
    if (shape.size() < 2) throw Unsupported{"of a vector"};
    Shape matrices{elements_in(std::span(shape).first(shape.size() - 2)), shape[shape.size() - 2], shape.back()};
    if (matrices.front() == 1) matrices.erase(matrices.begin());
    sides.push_back(result_as(input, matrices));
  }
  if (!std::ranges::equal(sides[0].shape | std::views::reverse | std::views::drop(2),
                          sides[1].shape | std::views::reverse | std::views::drop(2)))
    throw Unsupported{"that broadcasts"};
  Shape shape = sides[0].shape;
  shape.back() = sides[1].shape.back();
  return draft_.add("matmul", {}, sides, shape);
}

Result Translator::window(const Node& node) {
  Result x = as_image(node.input(0));
  const Shape output = graph_.sample_shape(node.output(0));
  const Shape shape(output.begin() + 1, output.end());
  const size_t sizes = shape.size() - 1;
  const bool has_weights = node.op_type().starts_with("Conv");
  const bool is_transposed = node.op_type() == "ConvTranspose";
  if (has_weights && graph_.is_data(node.input(1))) throw Unsupported{"whose weights are data"};
  const auto each = [&](const char* attribute, int64_t usual) {
    Shape values = graph_.integers(node, attribute);
    values.resize(sizes, usual);
    return values;
  };
  const Shape kernel = has_weights ? Shape(std::from_range, graph_.at(node.input(1)).shape | std::views::drop(2))
                                   : each("kernel_shape", 1);
  const Shape stride = each("strides", 1);
  const Shape dilation = each("dilations", 1);
  Shape padding = each("pads", 0);
  for (size_t i = 0; i < sizes; ++i) {
    const int64_t wide = (is_transposed ? shape : x.shape)[i + 1];
    const int64_t narrow = (is_transposed ? x.shape : shape)[i + 1];
    const int64_t span = (kernel.at(i) - 1) * dilation[i] + 1;
    if (stride[i] < 1) throw Unsupported{"with no stride"};
    const int64_t needed = std::max<int64_t>((narrow - 1) * stride[i] + span - wide, 0);
    if (text(node, "auto_pad", "").starts_with("SAME")) padding[i] = divide_up(needed, 2);
    if (wide + 2 * padding[i] < span || (wide + 2 * padding[i] - span) / stride[i] + 1 != narrow) {
      if (is_transposed) throw Unsupported{"with uneven padding"};
      // Uneven padding, or ceil_mode.
      const int64_t before = std::min(std::exchange(padding[i], 0), needed);
      x = padded(x, static_cast<int>(i) + 1, before, needed - before);
    }
    if (!has_weights && dilation[i] != 1) throw Unsupported{"with dilation"};
  }
  Json keys = has_weights ? Json{{"out", shape.front()}} : Json::object();
  keys["kernel"] = one_or_each(kernel);
  const auto note = [&](const char* key, const Json& value, const Json& usual) {
    if (value != usual) keys[key] = value;
  };
  note("stride", one_or_each(stride), has_weights ? Json(1) : one_or_each(kernel));
  note("padding", one_or_each(padding), 0);
  note("output_padding", one_or_each(each("output_padding", 0)), 0);
  note("dilation", one_or_each(dilation), 1);
  note("groups", integer(node, "group", 1), 1);
  note("bias", !has_weights || has_bias(node), true);
  const char* const pooling = node.op_type() == "MaxPool" ? "max_pool" : "avg_pool";
  return draft_.add(!has_weights ? pooling : (is_transposed ? "conv_transpose" : "conv"), keys, {x}, shape, true);
}

// Exporters write a training_mode of 0 even where they keep it.
Result Translator::batch_norm(const Node& node) {
  const Result x = as_image(node.input(0));
  return draft_.add("batch_norm", {}, {x}, x.shape, x.shape.size() > 1);
}

Result Translator::normalized(const RowNorm& found, const Result& x) {
  // Through text, or a float's 1e-5 would be written with all the digits of a double.
  Json keys{{"epsilon", std::stod(std::format("{:.6g}", found.epsilon))}};
  if (found.centres && !found.has_bias) keys["bias"] = false;
  return draft_.apply(found.centres ? "layer_norm" : "rms_norm", keys, x);
}

Result Translator::row_norm(const Node& node) {
  const Shape shape = graph_.sample_shape(node.input(0));
  const int64_t width =
      elements_in(std::span(shape).subspan(axis_in(integer(node, "axis", -1), static_cast<int>(shape.size()))));
  return normalized(
      {node.input(0), node.op_type() == "LayerNormalization", real(node, "epsilon", 1e-5), has_bias(node)},
      width == shape.back() ? as_rows(node.input(0))
                            : result_as(node.input(0), slim({elements_in(shape) / width, width})));
}

Result Translator::resize(const Node& node) {
  const Result x = as_image(node.input(0));
  const Shape output = graph_.sample_shape(node.output(0));
  Shape factors;
  for (const auto [from, to] : std::views::zip(x.shape, output | std::views::drop(1)))
    factors.push_back(to % from == 0 ? to / from : 0);
  if (factors.size() < 2 || factors.front() != 1 || std::ranges::min(factors) < 1)
    throw Unsupported{"by other than a whole factor"};
  if (text(node, "mode", "nearest") != "nearest")
    notes_.insert("Interpolation is trained as nearest-neighbour upsampling");
  return draft_.add("upsample", {{"factor", one_or_each({factors.begin() + 1, factors.end()})}}, {x},
                    {output.begin() + 1, output.end()}, true);
}

bool Translator::hides_the_future(Name mask, int64_t queries, int64_t keys) {
  const Tensor& tensor = graph_.at(mask);
  const Values* const values = graph_.values(mask);
  const bool is_square =
      tensor.rank() >= 2 && std::ranges::equal(std::span(tensor.shape).last(2), std::array{queries, keys});
  if (values == nullptr) {
    const bool is_causal = is_square && comes_from_a_square(graph_, mask);
    notes_.insert(std::format("The values of an attention mask or bias are not known; it is {}",
                              is_causal ? "taken to be causal" : "left out"));
    return is_causal;
  }
  // Against the first query's view of the first key.
  const auto is_hidden = [&](int64_t place) {
    return std::abs(values->at(place) - values->front()) > (tensor.is_real() ? 1000 : 0);
  };
  const bool is_causal =
      is_square && is_hidden(keys - 1) && !is_hidden(std::min(queries, keys) * (keys + 1) - keys - 1);
  const auto is_as_trained = [&](int64_t place) {
    return is_causal && place % keys > place / keys % queries ? is_hidden(place) : values->at(place) == values->front();
  };
  if (!std::ranges::all_of(std::views::iota(int64_t{0}, std::ssize(*values)), is_as_trained))
    notes_.insert("Of an attention mask or bias, only whether it hides the future is kept");
  return is_causal;
}

// Each side is [position, width].
Result Translator::attend(std::vector<Result> sides, int64_t heads, const Attention& found, bool is_causal) {
  const Shape shape = sides[0].shape;
  for (Name mask : found.masks) is_causal |= hides_the_future(mask, shape[0], sides[1].shape[0]);
  Json keys{{"heads", heads}};
  if (is_causal) keys["causal"] = true;
  if (std::abs(found.factor * found.factor * static_cast<double>(shape[1]) / static_cast<double>(heads) - 1) > 1e-3)
    keys["scale"] = found.factor;
  if (found.dropout > 0) keys["dropout"] = found.dropout;
  const std::optional<Result> packed = draft_.input_of(sides[0], "split");
  const auto is_third = [&](int side) {
    const std::optional<Result> whole = draft_.input_of(sides[side], "split");
    return whole && whole->number == packed->number && draft_.keys_of(sides[side])["start"] == side * shape[1];
  };
  if (packed && packed->shape == Shape{shape[0], 3 * shape[1]} && is_third(0) && is_third(1) && is_third(2))
    sides = {*packed};
  return draft_.add("attention", keys, sides, shape);
}

// Empty where heads share their keys, or values have another depth.
std::optional<Result> Translator::attention(const Attention& found, bool is_causal) {
  std::vector<Shape> shapes;
  for (Name name : {found.queries, found.keys, found.values}) {
    const Shape shape = graph_.sample_shape(name);
    if (shape.size() < 2) return std::nullopt;
    shapes.push_back({elements_in(std::span(shape).first(shape.size() - 2)), shape[shape.size() - 2], shape.back()});
  }
  const auto [heads, queries, depth] = std::tuple(shapes[0][0], shapes[0][1], shapes[0][2]);
  const int64_t keys = shapes[2][1];
  if (shapes[2] != Shape{heads, keys, depth} || elements_in(shapes[1]) != elements_in(shapes[2]) ||
      std::min({queries, keys, depth}) < 2)
    return std::nullopt;
  // With one head there is no axis for it, as everywhere else.
  const auto turned = [&](const Result& x, const Shape& sizes, Shape axes) {
    if (heads > 1) return draft_.transposed(draft_.reshaped(x, sizes), axes);
    const Result matrix = draft_.reshaped(x, slim(sizes));
    return axes.front() == 2 ? draft_.transposed(matrix, {1, 0}) : matrix;
  };
  const auto side = [&](Name name, const Shape& sizes, const Shape& axes) {
    return draft_.reshaped(turned(result_of(name), sizes, axes), {sizes[axes.front()], heads * depth});
  };
  const Result mixed = attend({side(found.queries, shapes[0], {1, 0, 2}),
                               side(found.keys, shapes[1], found.has_transposed_keys ? Shape{2, 0, 1} : Shape{1, 0, 2}),
                               side(found.values, shapes[2], {1, 0, 2})},
                              heads, found, is_causal);
  return turned(mixed, {queries, heads, depth}, {1, 0, 2});
}

Result Translator::fused_attention(const Node& node) {
  if (has_input(node, 4) || real(node, "softcap", 0) != 0) throw Unsupported{"with a cache or a soft cap"};
  const Shape shape = graph_.sample_shape(node.input(0));
  const int64_t heads = shape.size() == 3 ? integer(node, "q_num_heads", 1) : 1;
  Attention found{node.input(0), node.input(1), node.input(2), false,
                  real(node, "scale", std::sqrt(static_cast<double>(heads) / static_cast<double>(shape.back())))};
  if (has_input(node, 3)) found.masks = {node.input(3)};
  const bool is_causal = integer(node, "is_causal", 0) != 0;
  if (shape.size() == 3 && shape[0] == 1 && heads == integer(node, "kv_num_heads", 1)) {
    const auto side = [&](Name name) {
      return result_as(name, {graph_.at(name).shape.at(1), graph_.at(name).shape.at(2)});
    };
    return attend({side(found.queries), side(found.keys), side(found.values)}, heads, found, is_causal);
  }
  const std::optional<Result> result = shape.size() == 4 ? attention(found, is_causal) : std::nullopt;
  if (!result) throw Unsupported{"whose heads share their keys"};
  return *result;
}

}  // namespace trainsoak::import
