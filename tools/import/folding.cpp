// The arithmetic on shapes, indices and masks that exporters leave in a graph.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <ranges>

#include "kernels/fused/storage.hpp"
#include "tools/import/onnx_graph.hpp"

namespace trainsoak::import {
namespace {

using Proto = onnx::TensorProto;

constexpr int64_t kMostValues = 1 << 24;
constexpr double kLargestInteger = 0x1p62;  // "to the end" is 2⁶³ − 1, which a double would round past

template <class Stored>
Values from_bytes(const std::string& bytes) {
  Values values(bytes.size() / sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored{};
    std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
    if constexpr (std::is_class_v<Stored>) {
      values[i] = widen(stored);
    } else {
      values[i] = static_cast<double>(stored);
    }
  }
  return values;
}

Values stored_values(const Proto& stored) {
  const std::string& raw = stored.raw_data();
  switch (stored.data_type()) {
    case Proto::FLOAT: return raw.empty() ? Values(std::from_range, stored.float_data()) : from_bytes<float>(raw);
    case Proto::DOUBLE: return raw.empty() ? Values(std::from_range, stored.double_data()) : from_bytes<double>(raw);
    case Proto::INT64: return raw.empty() ? Values(std::from_range, stored.int64_data()) : from_bytes<int64_t>(raw);
    case Proto::INT32: return raw.empty() ? Values(std::from_range, stored.int32_data()) : from_bytes<int32_t>(raw);
    case Proto::BOOL:
    case Proto::UINT8: return raw.empty() ? Values(std::from_range, stored.int32_data()) : from_bytes<uint8_t>(raw);
    case Proto::FLOAT16: return from_bytes<Half>(raw);
    case Proto::BFLOAT16: return from_bytes<BFloat16>(raw);
    default: return {};
  }
}

std::optional<Values> constant_of(const Node& node) {
  if (node.attribute().empty()) return std::nullopt;
  const onnx::AttributeProto& given = node.attribute(0);
  if (given.has_t()) return decode(given.t());
  if (given.name() == "value_int") return Values{static_cast<double>(given.i())};
  if (given.name() == "value_float") return Values{given.f()};
  return given.ints().empty() ? Values(std::from_range, given.floats()) : Values(std::from_range, given.ints());
}

struct Operand {
  const Shape& shape;
  const Values& values;

  // Lined up with its last axes, and broadcast.
  [[nodiscard]] double at(std::span<const int64_t> index) const {
    int64_t place = 0;
    for (const auto& [size, i] : std::views::zip(shape, index.last(shape.size())))
      place = place * size + (size == 1 ? 0 : i);
    return values.at(place);
  }
};

Values tabulate(const Shape& shape, const std::function<double(Shape index)>& value_at) {
  Values values(elements_in(shape));
  for (Shape index(shape.size()); double& value : values) {
    value = value_at(index);
    for (const auto [i, size] : std::views::zip(index, shape) | std::views::reverse) {
      if (++i < size) break;
      i = 0;
    }
  }
  return values;
}

// Of up to three operands.
const std::map<std::string_view, double (*)(double, double, double)>& elementwise() {
#define TRAINSOAK_RULE(type, rule)                                                                                     \
  {                                                                                                                    \
    #type,                                                                                                             \
        []([[maybe_unused]] double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { return rule; } \
  }
  static const std::map<std::string_view, double (*)(double, double, double)> rules{
      TRAINSOAK_RULE(Add, a + b),
      TRAINSOAK_RULE(Sub, a - b),
      TRAINSOAK_RULE(Mul, a * b),
      TRAINSOAK_RULE(Div, a / b),
      TRAINSOAK_RULE(Mod, a - b * std::floor(a / b)),
      TRAINSOAK_RULE(Pow, std::pow(a, b)),
      TRAINSOAK_RULE(Min, std::min(a, b)),
      TRAINSOAK_RULE(Max, std::max(a, b)),
      TRAINSOAK_RULE(Equal, a == b),
      TRAINSOAK_RULE(Less, a < b),
      TRAINSOAK_RULE(Greater, a > b),
      TRAINSOAK_RULE(LessOrEqual, a <= b),
      TRAINSOAK_RULE(GreaterOrEqual, a >= b),
      TRAINSOAK_RULE(And, a != 0 && b != 0),
      TRAINSOAK_RULE(Or, a != 0 || b != 0),
      TRAINSOAK_RULE(Not, a == 0),
      TRAINSOAK_RULE(Neg, -a),
      TRAINSOAK_RULE(Abs, std::abs(a)),
      TRAINSOAK_RULE(Sqrt, std::sqrt(a)),
      TRAINSOAK_RULE(Floor, std::floor(a)),
      TRAINSOAK_RULE(Ceil, std::ceil(a)),
      TRAINSOAK_RULE(Reciprocal, 1 / a),
      TRAINSOAK_RULE(Where, a != 0 ? b : c)};
  return rules;
}

std::optional<Values> computed(Graph& /*graph*/, const Node& node, const Shape& shape, const std::vector<Operand>& in) {
  const std::string& type = node.op_type();
  const int rank = static_cast<int>(shape.size());
  if (elementwise().contains(type) && (in.size() <= 2 || type == "Where")) {
    return tabulate(shape, [&, rule = elementwise().at(type)](const Shape& i) {
      return rule(in[0].at(i), in.size() > 1 ? in[1].at(i) : 0, in.size() > 2 ? in[2].at(i) : 0);
    });
  }
  if (type == "Expand") return tabulate(shape, [&](const Shape& i) { return in[0].at(i); });
  if (type == "Range")
    return tabulate(shape, [&](const Shape& i) { return in[0].at({}) + static_cast<double>(i[0]) * in[2].at({}); });
  if (type == "ReduceProd" && elements_in(shape) == 1)
    return Values{std::ranges::fold_left(in[0].values, 1.0, std::multiplies())};
  if (type == "CumSum" && axis_in(static_cast<int64_t>(in.at(1).values.at(0)), rank) == rank - 1) {
    return tabulate(
        shape, [&, total = 0.0](const Shape& i) mutable { return total = (i.back() == 0 ? 0 : total) + in[0].at(i); });
  }
  if (type == "ConstantOfShape") return Values(elements_in(shape), constant_of(node).value_or(Values{0}).at(0));
  if (type == "Trilu") {
    const auto diagonal = static_cast<int64_t>(in.size() > 1 ? in[1].values.at(0) : 0);
    return tabulate(shape, [&, sign = integer(node, "upper", 1) != 0 ? 1 : -1](const Shape& i) {
      return sign * (i.at(rank - 1) - i.at(rank - 2) - diagonal) >= 0 ? in[0].at(i) : 0;
    });
  }
  return std::nullopt;
}

std::optional<Values> moved(Graph& graph, const Node& node, const Shape& shape, const std::vector<Operand>& in) {
  const std::string& type = node.op_type();
  const int rank = static_cast<int>(shape.size());
  if (type == "Transpose") {
    return tabulate(shape, [&, axes = graph.integers(node, "perm")](const Shape& i) {
      Shape from(i.rbegin(), i.rend());
      for (size_t axis = 0; axis < axes.size(); ++axis) from.at(axes[axis]) = i[axis];
      return in[0].at(from);
    });
  }
  if (type == "GatherND") {
    if (integer(node, "batch_dims", 0) != 0) return std::nullopt;
    return tabulate(shape, [&, outer = in.at(1).shape.size() - 1](const Shape& i) {
      Shape from;
      Shape index(i.begin(), i.begin() + static_cast<int64_t>(outer));
      for (index.push_back(0); index.back() < in[1].shape.back(); ++index.back()) {
        const auto place = static_cast<int64_t>(in[1].at(index));
        from.push_back(place < 0 ? place + in[0].shape.at(from.size()) : place);
      }
      from.append_range(std::span(i).subspan(outer));
      return in[0].at(from);
    });
  }
  if (type == "Concat") {
    return tabulate(shape, [&, axis = axis_in(integer(node, "axis", 0), rank)](Shape i) {
      size_t part = 0;
      for (; i[axis] >= in.at(part).shape[axis]; ++part) i[axis] -= in[part].shape[axis];
      return in[part].at(i);
    });
  }
  return tabulate(shape, [&, axis = axis_in(integer(node, "axis", 0), static_cast<int>(in[0].shape.size()))](Shape i) {
    const int64_t size = in[0].shape[axis];
    const auto place = static_cast<int64_t>(in[1].at(std::span(i).subspan(axis, in[1].shape.size())));
    i.insert(i.erase(i.begin() + axis, i.begin() + axis + std::ssize(in[1].shape)), place < 0 ? place + size : place);
    return in[0].at(i);
  });
}

std::optional<Values> part_of(Graph& graph, const Tensor& tensor) {
  if (graph.values(tensor.whole) == nullptr) return std::nullopt;
  const Operand whole{graph.at(tensor.whole).shape, *graph.values(tensor.whole)};
  Shape sizes = whole.shape;
  for (const Range& range : tensor.ranges) sizes[range.axis] = range.count;
  return tabulate(sizes, [&](Shape i) {
    for (const Range& range : tensor.ranges) i[range.axis] = range.start + i[range.axis] * range.step;
    return whole.at(i);
  });
}

std::optional<Values> result_of(Graph& graph, const Node& node, const Shape& shape) {
  if (node.op_type() == "Constant") return constant_of(node);
  if (node.op_type() == "Size") return Values{static_cast<double>(elements_in(graph.at(node.input(0)).shape))};
  if (node.op_type() == "Shape") {
    const Shape& sizes = graph.at(node.input(0)).shape;
    const int64_t start = integer(node, "start", 0);
    return Values(std::from_range,
                  sizes | std::views::drop(std::max<int64_t>(start < 0 ? start + std::ssize(sizes) : start, 0)) |
                      std::views::take(elements_in(shape)));
  }
  std::vector<Operand> operands;
  for (Name input : node.input() | std::views::take(only_reshapes(node) ? 1 : node.input_size())) {
    if (input.empty()) continue;
    if (graph.values(input) == nullptr) return std::nullopt;
    operands.push_back({graph.at(input).shape, *graph.values(input)});
  }
  if (only_reshapes(node)) return operands.at(0).values;
  return (is_any_of(node, {"Transpose", "Concat", "Gather", "GatherND"}) ? moved : computed)(graph, node, shape,
                                                                                             operands);
}

}  // namespace

std::optional<Values> decode(const Proto& stored) {
  Values values = stored_values(stored);
  if (std::ssize(values) != elements_in(Shape(std::from_range, stored.dims()))) return std::nullopt;
  for (double& value : values)
    value = stored.data_type() == Proto::INT64 ? std::clamp(value, -kLargestInteger, kLargestInteger) : value;
  return values;
}

std::optional<Values> Graph::fold(const Tensor& tensor) {
  const int64_t elements = elements_in(tensor.shape);
  if (tensor.source == Tensor::Source::data || elements > kMostValues) return std::nullopt;
  if (tensor.stored != nullptr) return decode(*tensor.stored);
  if (tensor.producer == nullptr) return Values(elements, 1);
  const Node& node = *tensor.producer;
  std::optional<Values> result = tensor.whole.empty() ? result_of(*this, node, tensor.shape) : part_of(*this, tensor);
  if (!result || std::ssize(*result) != elements) return std::nullopt;
  for (double& value : *result) {
    if (tensor.type == Proto::BOOL) value = value != 0 ? 1 : 0;
    if (!tensor.is_real())
      value = std::isnan(value) ? 0 : std::clamp(std::trunc(value), -kLargestInteger, kLargestInteger);
  }
  return result;
}

}  // namespace trainsoak::import
