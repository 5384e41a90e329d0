// Stored baselines hold a hash of this spelling, so what was spelled once must stay so.
#include <algorithm>
#include <charconv>
#include <ranges>

#include "kernels/text.hpp"
#include "layers/workload.hpp"

namespace trainsoak {
namespace {

// Every layer has these, with such values where its kind lacks the key.
constexpr std::array<std::pair<std::string_view, const char*>, 7> kFixedKeys{{{"out", "0"},
                                                                              {"bias", "true"},
                                                                              {"kernel", "1"},
                                                                              {"stride", "1"},
                                                                              {"padding", "0"},
                                                                              {"dilation", "1"},
                                                                              {"groups", "1"}}};

// std::format would write 0.0001 as 1e-04.
std::string spelled(double number) {
  const bool is_fixed = number == 0 || (number >= 1e-4 && number < 1e16);
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number,
                                       is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
                             .ptr};
}

std::string spelled_key(const Key& key, std::vector<double> numbers) {
  if (key.form == Key::Form::flag) return numbers.front() != 0 ? "true" : "false";
  if (key.form != Key::Form::indices && std::ranges::count(numbers, numbers.front()) == std::ssize(numbers))
    numbers.resize(1);
  return join(std::views::transform(numbers, spelled), "x");
}

std::string spelled_layers(const std::vector<Layer>& layers) {
  std::string form;
  for (const Layer& layer : layers) {
    const std::vector<Key>& keys = layer.kind->keys;
    form += layer.kind->name;
    for (const auto& [name, lacking] : kFixedKeys) {
      const auto key = std::ranges::find(keys, name, &Key::name);
      form += " " + (key == keys.end() ? lacking : spelled_key(*key, layer.numbers.at(key->name)));
    }
    for (const char* list : {"body", "shortcut"})
      form += std::format(" ({})", layer.lists.contains(list) ? spelled_layers(layer.lists.at(list)) : "");
    for (const Key& key : keys) {
      if (key.form == Key::Form::layers || std::ranges::contains(std::views::keys(kFixedKeys), key.name)) continue;
      const std::string text = spelled_key(key, layer.numbers.at(key.name));
      if (!key.usual || text != spelled_key(key, {*key.usual})) form += std::format(" {}={}", key.name, text);
    }
    if (!layer.is_chained) form += " from " + join(layer.inputs, ",");
    form += ";";
  }
  return form;
}

std::string spelled_input(const Input& input) {
  if (input.vocabulary > 0) return std::format("{} of {}", join(input.shape, "x"), input.vocabulary);
  return join(input.shape, "x") + (input.is_image || input.shape.size() == 1 ? "" : " in rows");
}

}  // namespace

std::string canonical_form(const Workload& workload) {
  const Optimizer& optimizer = workload.optimizer;
  const LossKind loss = workload.loss.value_or(LossKind::cross_entropy);
  return std::format("{} {} {} {} {} {}{}", join(std::views::transform(workload.inputs, spelled_input), ","),
                     kOptimizerNames.at(std::to_underlying(optimizer.kind)), spelled(optimizer.learning_rate),
                     spelled(optimizer.momentum), spelled(optimizer.weight_decay), spelled_layers(workload.layers),
                     loss == LossKind::cross_entropy ? "" : name_of(loss));
}

}  // namespace trainsoak
