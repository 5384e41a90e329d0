// trainsoak-import FILE LOSS [NAME SIZE]...
// Prints an ONNX model as a workload file, with remarks on standard error. LOSS may be empty. It is a program of its
// own since the onnx library is shared only, and a damaged file could crash it.
#include <sys/resource.h>

#include <algorithm>
#include <iostream>
#include <ranges>

#include "tools/import/translator.hpp"

namespace trainsoak::import {
namespace {

constexpr double kLearningRate = 3e-4;
constexpr rlim_t kStackBytes = 100 << 20;  // the graph is followed by recursion

bool seems_folded(const onnx::GraphProto& graph) {
  const auto was_made = [](const onnx::TensorProto& stored) { return stored.name().starts_with("onnx::Conv"); };
  if (std::ranges::any_of(graph.initializer(), was_made)) return true;
  // The bias that an untrained one leaves is 0, and is dropped too.
  return std::ranges::count(graph.node(), "Conv", &Node::op_type) >= 4 &&
         std::ranges::none_of(graph.node(), [](const Node& node) { return node.op_type().ends_with("Normalization"); });
}

// A layer to a line.
std::string as_text(const Json& file) {
  std::vector<std::string> entries;
  for (const auto& [key, value] : file.items()) {
    const auto line = [](const Json& item) { return "    " + item.dump(); };
    entries.push_back(std::format("  \"{}\": {}", key,
                                  value.is_array() ? "[\n" + join(std::views::transform(value, line), ",\n") + "\n  ]"
                                                   : value.dump(-1, ' ', false, Json::error_handler_t::replace)));
  }
  return "{\n" + join(entries, ",\n") + "\n}\n";
}

void import_model(const std::string& path, std::string loss, const std::map<std::string, int64_t>& sizes) {
  Graph graph(path, sizes);
  Draft draft;
  Translator translator(graph, draft);
  std::string output = graph.proto().output(0).name();
  if (!graph.unshaped().empty()) translator.check();
  // The losses take logits.
  for (const Node* last = nullptr; (last = graph.at(output).producer) != nullptr; output = last->input(0)) {
    const bool is_binary = last->op_type() == "Sigmoid";
    if (!is_binary && !is_any_of(*last, {"Softmax", "LogSoftmax"})) {
      if (only_reshapes(*last) && last->op_type() != "Reshape") continue;
      break;
    }
    if (loss == "mean_squared_error") break;
    if (loss.empty()) loss = is_binary ? "binary_cross_entropy" : "cross_entropy";
  }
  if (!graph.is_data(output)) throw InputError("its first output does not depend on any input");
  Result result = translator.result_of(output);
  translator.check();
  if (const Shape shape = graph.sample_shape(graph.proto().output(0).name());
      !result.is_image && shape.size() > 1 && result.shape.back() != shape.back())
    result = draft.reshaped(result, rows_of(shape));
  if (loss.empty())
    loss =
        (result.is_image ? result.shape.front() : result.shape.back()) == 1 ? "binary_cross_entropy" : "cross_entropy";
  Json file{{"name", std::filesystem::path(path).stem().string()},
            {"batch", graph.batch()},
            {"loss", loss},
            {"optimizer", {{"type", "adamw"}, {"lr", kLearningRate}}}};
  file.update(draft.finish(result));
  std::set<std::string> notes = translator.notes();
  if (graph.proto().output_size() > 1) notes.insert("Only the first output is trained");
  if (seems_folded(graph.proto())) {
    notes.insert(
        "If the model has batch norm after its convolutions, the export has folded it into them. Keep it with "
        "torch.onnx.export(model, inputs, path, optimize=False), or with dynamo=False and do_constant_folding=False");
  }
  for (const std::string& note : notes) std::cerr << note << '\n';
  std::cout << as_text(file);
}

}  // namespace
}  // namespace trainsoak::import

int main(int count, char** words) {
  using namespace trainsoak;
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::max(stack.rlim_cur, std::min(stack.rlim_max, import::kStackBytes));
  setrlimit(RLIMIT_STACK, &stack);
  try {
    const std::vector<std::string> given(words + 1, words + count);
    std::map<std::string, int64_t> sizes;
    for (size_t i = 2; i < given.size(); i += 2) sizes[given[i]] = std::stoll(given.at(i + 1));
    import::import_model(given.at(0), given.at(1), sizes);
    return 0;
  } catch (const InputError& error) {
    std::cerr << error.what();
  } catch (const std::exception& error) {
    std::cerr << "is damaged; export it again (" << error.what() << ")";
  }
  return 2;
}
