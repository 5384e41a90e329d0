#include "tools/import/draft.hpp"

#include <algorithm>
#include <ranges>

namespace trainsoak::import {

Result Draft::add_input(Json keys, const Shape& shape, bool is_image) {
  keys["shape"] = shape;
  entries_.push_back({std::move(keys), {}});
  return {static_cast<int>(entries_.size()) - 1, shape, is_image};
}

Result Draft::add(const char* type, const Json& keys, const std::vector<Result>& inputs, Shape shape, bool is_image) {
  Json layer{{"type", type}};
  if (keys.is_object()) layer.update(keys);
  entries_.push_back({std::move(layer), inputs});
  return {static_cast<int>(entries_.size()) - 1, std::move(shape), is_image};
}

std::optional<Result> Draft::input_of(const Result& x, const char* type) const {
  const Entry& entry = entries_.at(x.number);
  return entry.keys.value("type", "") == type ? std::optional(entry.inputs.front()) : std::nullopt;
}

Result Draft::reshaped(Result x, const Shape& shape) {
  if (x.shape == shape) return x;
  if (elements_in(x.shape) != elements_in(shape))
    throw InputError(
        "mixes the samples of a batch. The batch must be each input's first axis, as with batch_first=True");
  x = input_of(x, "reshape").value_or(x);
  return x.shape == shape ? x : add("reshape", {{"shape", shape}}, {x}, shape);
}

Result Draft::transposed(Result x, Shape axes) {
  if (const std::optional<Result> earlier = input_of(x, "transpose")) {
    for (int64_t& axis : axes) axis = keys_of(x)["axes"].at(axis);
    x = *earlier;
  }
  if (std::ranges::is_sorted(axes)) return x;
  return add("transpose", {{"axes", axes}}, {x},
             {std::from_range, std::views::transform(axes, [&](int64_t axis) { return x.shape.at(axis); })});
}

// Until here, `weights` holds an entry's number. No name comes from the ONNX file.
Json Draft::finish(const Result& last) const {
  std::vector<bool> is_read(entries_.size());
  is_read.at(last.number) = true;
  for (int number = last.number; number >= 0; --number) {
    for (const Result& input : entries_[number].inputs)
      is_read[input.number] = is_read[input.number] || is_read[number];
  }
  Json file{{"inputs", Json::array()}, {"layers", Json::array()}};
  std::map<int, std::pair<const char*, size_t>> places;
  const auto name_of = [&](int number) {
    const auto [list, place] = places.at(number);
    return file[list][place]["name"] =
               std::format("{} {}", list == std::string_view("inputs") ? "input" : "layer", place + 1);
  };
  int previous = -1;
  for (const auto& [number, entry] : std::views::enumerate(entries_)) {
    if (!is_read[number]) continue;
    Json keys = entry.keys;
    const bool is_layer = keys.contains("type");
    if (keys.contains("weights")) keys["weights"] = name_of(keys["weights"]);
    if (entry.inputs.size() > 1 || (entry.inputs.size() == 1 && entry.inputs[0].number != previous)) {
      for (const Result& input : entry.inputs) keys["inputs"].push_back(name_of(input.number));
    }
    const char* const list = is_layer ? "layers" : "inputs";
    places[static_cast<int>(number)] = {list, file[list].size()};
    file[list].push_back(keys);
    if (is_layer || previous < 0) previous = static_cast<int>(number);
  }
  return file;
}

}  // namespace trainsoak::import
