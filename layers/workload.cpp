#include "layers/workload.hpp"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "kernels/text.hpp"
#include "layers/json_field.hpp"

namespace trainsoak {
namespace {

constexpr const char* kRepeat = "repeat";

std::vector<JsonField> one_or_list(const JsonField& field) {
  return field.is_list() ? field.items() : std::vector{field};
}

std::vector<int64_t> read_integers(const JsonField& field, int64_t least, size_t most_items) {
  std::vector<int64_t> sizes;
  for (const JsonField& item : one_or_list(field)) sizes.push_back(item.integer(least, kLargestSize));
  if (sizes.empty() || sizes.size() > most_items) field.fail(std::format("must hold 1 to {} numbers", most_items));
  return sizes;
}

// Numbers the layers, and joins each to its inputs.
class GraphReader {
 public:
  explicit GraphReader(Workload& workload) : workload_(workload) {}

  void read(const JsonField& root) {
    const std::optional<JsonField> several = root.find("inputs");
    if (several && root.find("input")) several->fail("give either input or inputs");
    if (several) {
      read_inputs(*several);
    } else {
      const std::vector<int64_t> shape = read_integers(root.at("input"), 1, 4);
      workload_.inputs = {{shape, 0, shape.size() > 1}};
      origins_.emplace(-1, root.at("input"));
      names_["input"] = {-1, "input"};
    }
    workload_.readers[read_layers(root.at("layers"), "layers", -1, workload_.layers)].push_back(nullptr);
    for (const auto& [source, field] : origins_) {
      if (!workload_.readers.contains(source))
        field.fail("nothing reads it; name it among a later layer's inputs, or remove it");
    }
  }

 private:
  void read_inputs(const JsonField& list) {
    const std::vector<JsonField> fields = list.items();
    if (fields.empty() || fields.size() > kMostInputs) list.fail(std::format("must hold 1 to {} inputs", kMostInputs));
    for (const JsonField& field : fields) {
      field.allow_only({"name", "shape", "vocabulary", "sequence"});
      Input& input = workload_.inputs.emplace_back(read_integers(field.at("shape"), 1, 4));
      if (const auto vocabulary = field.find("vocabulary")) input.vocabulary = vocabulary->integer(1, kLargestSize);
      const bool is_sequence = field.find("sequence").transform(&JsonField::flag).value_or(false);
      input.is_image = input.shape.size() > 1 && input.vocabulary == 0 && !is_sequence;
      note(field, -static_cast<Source>(workload_.inputs.size()),
           std::format("inputs[{}]", workload_.inputs.size() - 1));
    }
  }

  // A layer that is repeated takes over its own name.
  void note(const JsonField& field, Source source, const std::string& place) {
    origins_.emplace(source, field);
    const std::optional<JsonField> name = field.find("name");
    if (!name) return;
    auto& [named, where] = names_[name->text()];
    if (!where.empty() && where != place) name->fail(std::format("{} has this name too; choose another", where));
    std::tie(named, where) = std::tie(source, place);
  }

  [[nodiscard]] Source named_by(const JsonField& field) const {
    const auto found = names_.find(field.text());
    if (found == names_.end())
      field.fail(std::format("no input or earlier layer has the name {:?}", field.text().substr(0, 60)));
    return found->second.first;
  }

  [[nodiscard]] std::vector<double> read_numbers(const JsonField& field, Key::Form form) const {
    using enum Key::Form;
    const auto integers = [&](int64_t least, size_t most) {
      return std::vector<double>(std::from_range, read_integers(field, least, most));
    };
    switch (form) {
      case size: return {static_cast<double>(field.integer(1, kLargestSize))};
      case index: return {static_cast<double>(field.integer(-kLargestSize, kLargestSize))};
      case per_axis: return integers(1, 3);
      case padding: return integers(0, 3);
      case indices: return integers(-kLargestSize, kLargestSize);
      case flag: return {field.flag() ? 1.0 : 0.0};
      case share: return {field.number(0, 0.99)};
      case layer: return {static_cast<double>(named_by(field))};
      default: return {field.number(-1e30, 1e30)};
    }
  }

  void read_sources(const JsonField& field, Source previous, Layer& layer) {
    const LayerKind& kind = *layer.kind;
    if (const std::optional<JsonField> given = field.find("inputs")) {
      for (const JsonField& name : one_or_list(*given)) layer.inputs.push_back(named_by(name));
    } else if (kind.most_inputs > 0) {
      layer.inputs = {previous};
    }
    if (layer.inputs.size() < kind.fewest_inputs || layer.inputs.size() > kind.most_inputs) {
      field.fail(std::format("{} takes {}{} inputs and has {}; list the names of earlier layers under \"inputs\"",
                             kind.name, kind.fewest_inputs,
                             kind.most_inputs > kind.fewest_inputs ? std::format(" to {}", kind.most_inputs) : "",
                             layer.inputs.size()));
    }
    layer.is_chained = layer.inputs == std::vector{previous};
    for (const Source source : layer.inputs) workload_.readers[source].push_back(&kind);
  }

  Layer read_layer(const JsonField& field, const LayerKind& kind, const std::string& place, Source previous) {
    Layer layer{.kind = &kind, .number = ++workload_.layer_count, .place = place};
    if (layer.number > kMostLayers) field.fail(std::format("is past the limit of {} layers", kMostLayers));
    std::vector<std::string> allowed{"type"};
    allowed.append_range(std::views::transform(kind.keys, &Key::name));
    allowed.insert(allowed.end(), {"name", "inputs"});
    field.allow_only(allowed);
    read_sources(field, previous, layer);
    for (const Key& key : kind.keys) {
      const std::optional<JsonField> given =
          key.usual || key.usually_as != nullptr ? field.find(key.name) : field.at(key.name);
      if (key.form == Key::Form::layers) {
        std::vector<Layer>& list = layer.lists[key.name];
        const Source start = layer.inputs.front();
        workload_.readers[given ? read_layers(*given, place + "." + key.name, start, list) : start].push_back(&kind);
      } else if (given) {
        layer.numbers[key.name] = read_numbers(*given, key.form);
      } else {
        layer.numbers[key.name] = key.usual ? std::vector{*key.usual} : layer.numbers.at(key.usually_as);
      }
    }
    note(field, layer.number, place);
    return layer;
  }

  // Gives the last of them, or `previous` if there is none.
  Source read_layers(const JsonField& list, const std::string& place, Source previous, std::vector<Layer>& layers) {
    std::vector<std::string> types(std::from_range, std::views::transform(layer_kinds(), &LayerKind::name));
    types.emplace_back(kRepeat);
    for (const auto& [position, field] : std::views::enumerate(list.items())) {
      const std::string own_place = std::format("{}[{}]", place, position);
      const size_t type = field.at("type").one_of(types);
      if (type < layer_kinds().size()) {
        layers.push_back(read_layer(field, layer_kinds()[type], own_place, previous));
        previous = layers.back().number;
        continue;
      }
      field.allow_only({"type", "times", "body"});
      if (field.at("body").items().empty()) field.at("body").fail("must hold a layer");
      for (int64_t left = field.at("times").integer(1, kMostLayers); left > 0; --left)
        previous = read_layers(field.at("body"), own_place + ".body", previous, layers);
    }
    return previous;
  }

  Workload& workload_;
  std::map<std::string, std::pair<Source, std::string>> names_;  // with their places
  std::map<Source, JsonField> origins_;
};

Optimizer read_optimizer(const JsonField& field) {
  Optimizer optimizer{static_cast<Optimizer::Kind>(field.at("type").one_of({std::from_range, kOptimizerNames}))};
  field.allow_only({"type", "lr", optimizer.is_adaptive() ? "weight_decay" : "momentum"});
  if (optimizer.kind == Optimizer::Kind::adamw) optimizer.weight_decay = 0.01;
  if (const auto rate = field.find("lr")) optimizer.learning_rate = rate->number(0, 1e30);
  if (const auto momentum = field.find("momentum")) optimizer.momentum = momentum->number(0, 1e30);
  if (const auto decay = field.find("weight_decay")) optimizer.weight_decay = decay->number(0, 1e30);
  return optimizer;
}

std::string read_name(const JsonField& root, const std::string& source) {
  const auto given = root.find("name");
  const std::string name = given ? given->text() : std::filesystem::path(source).stem().string();
  const auto is_unfit = [](unsigned char letter) { return letter < ' ' || letter == 0x7F || letter == '/'; };
  if (name.empty() || name.size() > 100 || std::ranges::any_of(name, is_unfit)) {
    given.value_or(root).fail("the name must have 1 to 100 bytes, and no / or control character");
  }
  return name;
}

}  // namespace

Workload parse_workload(const std::string& text, const std::string& source) {
  const JsonField root = JsonField::parse(text, source);
  root.allow_only({"name", "batch", "input", "inputs", "loss", "optimizer", "layers"});
  Workload workload;
  workload.name = read_name(root, source);
  workload.source = source;
  workload.text = text;
  workload.batch = root.at("batch").integer(1, kLargestSize);
  workload.loss = root.find("loss").transform(&JsonField::enumerator<LossKind>);
  workload.optimizer = read_optimizer(root.at("optimizer"));
  GraphReader(workload).read(root);
  return workload;
}

}  // namespace trainsoak
