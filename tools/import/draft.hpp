#pragma once

#include <nlohmann/json.hpp>

#include "tools/import/onnx_graph.hpp"

namespace trainsoak::import {

using Json = nlohmann::ordered_json;

// An input or a layer of the draft. It holds one sample of an ONNX tensor, perhaps in another shape.
struct Result {
  int number = -1;
  Shape shape{};
  bool is_image = false;
};

// A workload file in the making. Views that undo each other cancel, and what nothing reads is left out.
class Draft {
 public:
  Result add_input(Json keys, const Shape& shape, bool is_image);
  Result add(const char* type, const Json& keys, const std::vector<Result>& inputs, Shape shape, bool is_image = false);
  // With the shape of its input.
  Result apply(const char* type, const Json& keys, const Result& x) {
    return add(type, keys, {x}, x.shape, x.is_image);
  }
  Result reshaped(Result x, const Shape& shape);
  Result transposed(Result x, Shape axes);

  // The first input of x, if x is such a layer.
  [[nodiscard]] std::optional<Result> input_of(const Result& x, const char* type) const;
  Json& keys_of(const Result& x) { return entries_.at(x.number).keys; }

  // Its keys `inputs` and `layers`.
  [[nodiscard]] Json finish(const Result& last) const;

 private:
  struct Entry {
    Json keys;
    std::vector<Result> inputs;
  };

  std::vector<Entry> entries_;
};

}  // namespace trainsoak::import
