#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

// A layer of a workload file, and the kinds that there are.
namespace trainsoak {

class ForwardBuilder;
struct Layer;
struct Value;

constexpr int64_t kLargestSize = 1 << 24;  // of any one dimension; also the last integer that fp32 labels hold
constexpr size_t kMostAxes = 6;            // of one sample

struct Key {
  enum class Form : uint8_t {
    size,      // from 1
    index,     // may be negative, to count from the end
    per_axis,  // one size for all axes, or one for each
    padding,   // the same, from 0
    indices,
    flag,
    share,  // from 0 to under 1
    number,
    layer,  // the name of an earlier one
    layers,
  };

  const char* name;
  Form form;
  std::optional<double> usual{};     // without it or the next, the key must be given
  const char* usually_as = nullptr;  // an earlier key
};

using Inputs = std::span<const Value>;

struct LayerKind {
  const char* name;
  std::vector<Key> keys;
  // The shape rule. It adds the layer's operations to the step.
  Value (*build)(ForwardBuilder& net, const Layer& layer, Inputs inputs);
  size_t fewest_inputs = 1;
  size_t most_inputs = 1;
  bool takes_ids = false;
  bool takes_relu = false;  // it does the ReLU before it, if nothing else reads that
};

const std::vector<LayerKind>& layer_kinds();

// A layer's number, or for the workload's inputs -1, -2 and so on.
using Source = int;

struct Layer {
  const LayerKind* kind = nullptr;
  int number = 0;       // from 1, in the order of the file
  std::string place{};  // layers[3].body[0]
  std::vector<Source> inputs{};
  bool is_chained = true;  // its one input is the result before it
  // For each key of its kind.
  std::map<std::string, std::vector<double>> numbers{};
  std::map<std::string, std::vector<Layer>> lists{};

  [[nodiscard]] double real(const char* key) const { return numbers.at(key).front(); }
  [[nodiscard]] int64_t integer(const char* key) const { return static_cast<int64_t>(real(key)); }
  [[nodiscard]] bool flag(const char* key) const { return real(key) != 0; }
  [[nodiscard]] std::vector<int64_t> integers(const char* key) const { return {std::from_range, numbers.at(key)}; }
};

}  // namespace trainsoak
