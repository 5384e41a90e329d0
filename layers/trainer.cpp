#include "layers/trainer.hpp"

#include <algorithm>

namespace trainsoak {
namespace {

// Data goes to the device in pieces of this many elements, so that the host never holds it all as floats.
constexpr int64_t kPiece = 1 << 16;

float random_signed(uint64_t key, uint64_t counter) { return 2 * random_unit(key, counter) - 1; }

}  // namespace

Trainer::Trainer(const Model& model, const CompileOptions& options, Backend& backend)
    : model_(model), program_(model.graph, options, backend), plan_(plan_memory(program_.needs())) {}

void Trainer::start(const Dataset* dataset) {
  program_.bind(plan_.offsets, plan_.bytes);
  // Keyed by position in this list, so that weights do not depend on which other steps the model has.
  for (size_t number = 0; number < model_.initial.size(); ++number) {
    const Initial& initial = model_.initial[number];
    const uint64_t key = random_bits(model_.seed, number);
    std::vector<float> values(model_.graph.elements(initial.tensor));
    for (size_t i = 0; i < values.size(); ++i) values[i] = initial.centre + initial.spread * random_signed(key, i);
    program_.write(initial.tensor, std::move(values));
  }
  if (dataset != nullptr) {
    write_set(model_.train_set, dataset->train);
    write_set(model_.test_set, dataset->test);
  } else if (model_.train_set.samples != kNoTensor) {
    write_synthetic_set();
  }
}

// A sample is its class's pattern, its class's level for each channel (which survives pooling), and noise. Their
// variances add up to 1.
void Trainer::write_synthetic_set() {
  const int64_t count = model_.graph.elements(model_.train_set.labels);
  const int64_t elements = model_.graph.elements(model_.train_set.samples) / count;
  std::vector<float> labels(count);
  for (int64_t sample = 0; sample < count; ++sample) {
    const int64_t label = sample % model_.classes;
    labels[sample] = static_cast<float>(label);
    const uint64_t pattern = random_bits(model_.seed ^ 0x5A5A0001, label);
    const uint64_t level = random_bits(model_.seed ^ 0x5A5A0002, label);
    const uint64_t noise = random_bits(model_.seed ^ 0x5A5A0003, sample);
    for (int64_t first = 0; first < elements; first += kPiece) {
      std::vector<float> piece(std::min(kPiece, elements - first));
      for (int64_t i = first; i < first + std::ssize(piece); ++i) {
        piece[i - first] = 0.707F * (random_signed(pattern, i) + random_signed(level, i % model_.channels)) +
                           1.414F * random_signed(noise, i);
      }
      program_.write(model_.train_set.samples, std::move(piece), sample * elements + first);
    }
  }
  program_.write(model_.train_set.labels, std::move(labels));
}

void Trainer::write_set(StoredSet stored, const LabelledImages& images) {
  for (int64_t first = 0; first < std::ssize(images.pixels); first += kPiece) {
    const auto piece = std::span(images.pixels).subspan(first, std::min(kPiece, std::ssize(images.pixels) - first));
    program_.write(stored.samples, {piece.begin(), piece.end()}, first);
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
      const auto row = std::span(logits).subspan(slot * model_.classes, model_.classes);
      right += std::ranges::max_element(row) - row.begin() == labels[first + slot] ? 1 : 0;
    }
  }
  program_.set_state(resumed);
  return static_cast<double>(right) / static_cast<double>(labels.size());
}

}  // namespace trainsoak
