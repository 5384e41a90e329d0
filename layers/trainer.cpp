#include "layers/trainer.hpp"

#include <algorithm>

#include "layers/synthetic.hpp"

namespace trainsoak {

Trainer::Trainer(const Model& model, const CompileOptions& options, Backend& backend)
    : model_(model), program_(model.graph, options, backend), plan_(plan_memory(program_.needs())) {}

void Trainer::start(const Dataset* dataset) {
  program_.bind(plan_.offsets, plan_.bytes);
  const WritePiece write = std::bind_front(&Program::write, &program_);
  write_initial_values(model_, write);
  if (dataset == nullptr) return write_synthetic_set(model_, write);
  write_set(model_.train_set, dataset->train);
  write_set(model_.test_set, dataset->test);
}

void Trainer::write_set(const StoredSet& stored, const LabelledImages& images) {
  for (int64_t first = 0; first < std::ssize(images.pixels); first += kPiece) {
    const auto piece = std::span(images.pixels).subspan(first, std::min(kPiece, std::ssize(images.pixels) - first));
    program_.write(stored.samples.front(), {piece.begin(), piece.end()}, first);
  }
  program_.write(stored.labels, {images.labels.begin(), images.labels.end()});
}

double Trainer::accuracy(const Dataset& dataset) {
  const int index = static_cast<int>(model_.graph.steps.size()) - 1;
  const Step& step = model_.graph.steps.back();
  const TrainingState resumed = program_.state();
  program_.set_state({});
  const std::vector<uint8_t>& labels = dataset.test.labels;
  int64_t right = 0;
  for (int64_t first = 0; first < std::ssize(labels); first += step.batch_size) {
    StepRecord record;
    program_.run(std::span(&index, 1), std::span(&record, 1));
    const std::vector<float> logits = program_.read(step.logits);
    for (int64_t slot = 0; slot < std::min(step.batch_size, std::ssize(labels) - first); ++slot) {
      const auto row = std::span(logits).subspan(slot * model_.labels.classes, model_.labels.classes);
      right += std::ranges::max_element(row) - row.begin() == labels[first + slot] ? 1 : 0;
    }
  }
  program_.set_state(resumed);
  return static_cast<double>(right) / static_cast<double>(labels.size());
}

}  // namespace trainsoak
