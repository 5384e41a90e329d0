#include "bench/records/shape.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <ranges>

#include "kernels/text.hpp"
#include "layers/input.hpp"
#include "layers/layer.hpp"

namespace trainsoak {
namespace {

constexpr std::array kAxisNames{"d", "h", "w"};

struct AxisColumn {
  const char* name;
  int Axis::* field;
  int usual;
};
constexpr std::array<AxisColumn, 4> kAxisColumns{{{"filter", &Axis::kernel, 1},
                                                  {"pad", &Axis::padding, 0},
                                                  {"stride", &Axis::stride, 1},
                                                  {"dilation", &Axis::dilation, 1}}};

// Takes values out of a row, so that what is left over is known to have had no meaning.
class Row {
 public:
  Row(std::map<std::string, int64_t> values, const std::string& place) : values_(std::move(values)), place_(place) {}

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  [[noreturn]] void fail(const std::string& problem) const { throw InputError(place_ + ": " + problem); }

  int take(const std::string& name, std::optional<int> usual = std::nullopt, int least = 1,
           int64_t most = kLargestSize) {
    const auto found = values_.extract(name);
    if (!found && !usual)
      fail(std::format("lacks {}; a layer needs n, c and k, and a matrix product m, n and k", name));
    if (!found) return *usual;
    if (found.mapped() < least || found.mapped() > most)
      fail(std::format("{} must be from {} to {}, not {}", name, least, most, found.mapped()));
    return static_cast<int>(found.mapped());
  }
  bool take_flag(const std::string& name) { return take(name, 0, 0, 1) == 1; }

  void finish() const {
    if (!values_.empty())
      fail(std::format("{} does not go with the other columns; remove it, or add the size it belongs to",
                       values_.begin()->first));
  }

 private:
  std::map<std::string, int64_t> values_;
  const std::string& place_;
};

// The layer one of whose passes is this column-major product, transposes and all. None has both transposed.
SingleLayer layer_of_product(Row& row) {
  const int64_t m = row.take("m");
  const int64_t n = row.take("n");
  const int64_t k = row.take("k");
  const bool a_transposed = row.take_flag("a_transposed");
  const bool b_transposed = row.take_flag("b_transposed");
  if (a_transposed) return {{n, k, m}};
  return {b_transposed ? ProductShape{k, m, n} : ProductShape{n, m, k}};
}

Window window_of(Row& row) {
  Window window{
      .rank = static_cast<int>(std::ranges::count_if(kAxisNames, [&](const char* name) { return row.has(name); }))};
  if (window.rank == 0) return window;
  for (int i = 3 - window.rank; i < 3; ++i) {
    if (!row.has(kAxisNames.at(i))) row.fail("the sizes must be w, or h and w, or d, h and w");
    window.axes.at(i).input = row.take(kAxisNames.at(i));
  }
  for (const AxisColumn& column : kAxisColumns) {
    const int for_all = row.take(column.name, column.usual, column.usual);
    for (int i = 3 - window.rank; i < 3; ++i) {
      window.axes.at(i).*column.field =
          row.take(std::format("{}_{}", column.name, kAxisNames.at(i)), for_all, column.usual);
    }
  }
  for (Axis& axis : window.axes) {
    if (axis.span() > axis.padded())
      row.fail(std::format("the filter spans {}, and the padded input only {}", axis.span(), axis.padded()));
    axis.output = static_cast<int>(axis.positions());
  }
  return window;
}

double elements(const ProductShape& shape, int64_t outer, int64_t channels, int Axis::* size) {
  double count = static_cast<double>(outer) * static_cast<double>(channels);
  for (const Axis& axis : shape.window.axes) count *= axis.*size;
  return count;
}

}  // namespace

std::string column_named(const std::string& header) {
  static const std::map<std::string, std::string> aliases{
      {"batch", "n"},    {"in", "c"},       {"out", "k"},    {"in_channels", "c"},    {"out_channels", "k"},
      {"r", "filter_h"}, {"s", "filter_w"}, {"g", "groups"}, {"a_t", "a_transposed"}, {"b_t", "b_transposed"},
      {"width", "w"},    {"height", "h"},   {"depth", "d"},  {"wstride", "stride_w"}, {"hstride", "stride_h"}};
  std::string name = boost::algorithm::to_lower_copy(boost::algorithm::trim_copy(header));
  std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  if (name.starts_with("kernel")) name.replace(0, 6, "filter");
  if (name.starts_with("padding")) name.replace(0, 7, "pad");
  if (aliases.contains(name)) return aliases.at(name);
  for (const AxisColumn& column : kAxisColumns) {
    const auto is_it = [&](const char* axis) { return name == std::format("{}_{}", column.name, axis); };
    if (name == column.name || std::ranges::any_of(kAxisNames, is_it)) return name;
  }
  constexpr std::array kPlain{"m",           "n", "c", "k", "d", "h", "w", "groups", "bias", "relu", "a_transposed",
                              "b_transposed"};
  return std::ranges::contains(kPlain, name) ? name : "";
}

int64_t parse_cell(const std::string& cell, const std::string& column, const std::string& place) {
  std::string text = boost::algorithm::to_lower_copy(boost::algorithm::trim_copy(cell));
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  // 1.760e+03 has all its digits. 1.76e+03 may have lost one.
  if (const size_t mark = text.find("e+"); mark != std::string::npos && text[1] == '.') {
    const size_t digits = std::strtoul(text.c_str() + mark + 2, nullptr, 10) + 1;
    const std::string all = text.substr(0, 1) + text.substr(2, mark - 2);
    if (digits <= all.size() && all.find_first_not_of('0', digits) == std::string::npos) text = all.substr(0, digits);
  }
  // A spreadsheet may add decimals. Three of them could as well be a group of thousands, which is not guessed at.
  for (const std::string_view decimals : {".0", ".00", ",0", ",00"}) {
    if (text.ends_with(decimals)) text.resize(text.size() - decimals.size());
  }
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return value;
  throw InputError("{}: {} is {:?}; write a whole number, with no separators", place, column, cell.substr(0, 40));
}

SingleLayer shape_from(const std::map<std::string, int64_t>& values, const std::string& place) {
  Row row(values, place);
  SingleLayer layer;
  if (row.has("m")) {
    layer = layer_of_product(row);
  } else {
    layer.shape = {row.take("n"), row.take("c"), row.take("k"), 1, window_of(row)};
    if (!layer.shape.is_fully_connected()) layer.shape.groups = row.take("groups", 1);
  }
  layer.bias = row.take_flag("bias");
  layer.relu = row.take_flag("relu");
  row.finish();
  const ProductShape& shape = layer.shape;
  if (shape.in_channels % shape.groups != 0 || shape.out_channels % shape.groups != 0)
    row.fail("groups must divide both c and k");
  if (std::max({elements(shape, shape.batch, shape.in_channels, &Axis::input),
                elements(shape, shape.batch, shape.out_channels, &Axis::output),
                elements(shape, shape.out_channels, shape.in_channels / shape.groups, &Axis::kernel)}) >= 0x1p40) {
    row.fail("a tensor is over the limit of 2^40 elements");
  }
  return layer;
}

SingleLayer parse_shape(const std::string& text) {
  const std::string place = std::format("--shape {:?}", text);
  std::map<std::string, int64_t> values;
  for (const auto part : std::views::split(text, ',')) {
    const std::string pair(part.begin(), part.end());
    const size_t equals = pair.find('=');
    const std::string column = column_named(pair.substr(0, equals));
    if (equals == std::string::npos || column.empty() || values.contains(column))
      throw InputError("{}: {:?} is unknown or repeated; write it like n=64,c=32,k=64,h=14,w=14,filter=3,pad=1", place,
                       pair);
    values[column] = parse_cell(pair.substr(equals + 1), column, place);
  }
  return shape_from(values, place);
}

std::string shape_text(const SingleLayer& layer) {
  const ProductShape& shape = layer.shape;
  const std::span<const Axis> axes = shape.window.used_axes();
  const auto names = std::span(kAxisNames).last(axes.size());
  std::string text = std::format("n={},c={},k={}", shape.batch, shape.in_channels, shape.out_channels);
  for (size_t i = 0; i < axes.size(); ++i) text += std::format(",{}={}", names[i], axes[i].input);
  for (const AxisColumn& column : kAxisColumns) {
    const bool is_uniform =
        std::ranges::all_of(axes, [&](const Axis& axis) { return axis.*column.field == axes[0].*column.field; });
    for (size_t i = 0; i < axes.size() && (i == 0 || !is_uniform); ++i) {
      if (axes[i].*column.field == column.usual) continue;
      text += std::format(",{}{}{}={}", column.name, is_uniform ? "" : "_", is_uniform ? "" : names[i],
                          axes[i].*column.field);
    }
  }
  if (shape.groups > 1) text += std::format(",groups={}", shape.groups);
  return text + (layer.bias ? ",bias=1" : "") + (layer.relu ? ",relu=1" : "");
}

}  // namespace trainsoak
