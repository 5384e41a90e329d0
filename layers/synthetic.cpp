#include "layers/synthetic.hpp"

#include <algorithm>
#include <ranges>

#include "kernels/sampler.hpp"

namespace trainsoak {
namespace {

constexpr int64_t kClassesOfNumbers = 16;
constexpr int64_t kPixelsInPatch = 8;

float random_signed(uint64_t key, uint64_t counter) { return 2 * random_unit(key, counter) - 1; }

struct Sample {
  const Model& model;
  int64_t number;
  int64_t classes = model.labels.classes > 0 ? model.labels.classes : kClassesOfNumbers;
  int64_t own_class = number % classes;
  uint64_t noise = key(3, number);

  [[nodiscard]] uint64_t key(uint64_t purpose, int64_t of) const {
    return random_bits(model.seed ^ (0x5A5A0000 + purpose), of);
  }

  [[nodiscard]] int64_t class_at(int64_t position) const {
    if (model.labels.positions == 1) return own_class;
    const int64_t patch = model.inputs.front().is_image ? position / kPixelsInPatch : position;
    return static_cast<int64_t>(random_bits(key(4, number), patch) % classes);
  }

  [[nodiscard]] float label(int64_t element) const {
    const int64_t hidden = class_at(element / model.labels.width);
    const int64_t channel = element % model.labels.width;
    return model.labels.classes > 0 ? static_cast<float>((hidden + channel) % classes)
                                    : random_signed(key(5, hidden), channel);
  }

  [[nodiscard]] float input(size_t which, int64_t element, int64_t elements) const {
    const Input& given = model.inputs[which];
    const int64_t channels = given.vocabulary > 0 ? 1 : (given.is_image ? given.shape.front() : given.shape.back());
    const int64_t positions = model.labels.positions;
    const int64_t hidden = class_at(positions == 1 ? 0 : element / channels * positions / (elements / channels));
    const uint64_t counter = element + (which << 40);
    if (given.vocabulary > 0) {
      // One of the ids that go with the class, and never its own number.
      const uint64_t choice = random_bits(noise, counter) % std::max<int64_t>(given.vocabulary / classes, 1);
      return static_cast<float>((choice * classes + hidden + 1) % given.vocabulary);
    }
    // Its class's pattern, its class's level for each channel (which survives pooling), and noise. Their variances add
    // up to 1.
    return 0.707F * (random_signed(key(1, hidden), counter) + random_signed(key(2, hidden), element % channels)) +
           1.414F * random_signed(noise, counter);
  }
};

template <class Element>
void write_samples(const Model& model, TensorId tensor, const WritePiece& write, Element element_of) {
  const int64_t total = model.graph.elements(tensor);
  const int64_t each = model.graph.tensors[tensor].shape.back();
  for (int64_t first = 0; first < total; first += kPiece) {
    std::vector<float> piece(std::min(kPiece, total - first));
    for (int64_t done = 0; done < std::ssize(piece);) {
      const Sample sample{model, (first + done) / each};
      for (int64_t i = (first + done) % each; i < each && done < std::ssize(piece); ++i)
        piece[done++] = element_of(sample, i, each);
    }
    write(tensor, std::move(piece), first);
  }
}

}  // namespace

void write_initial_values(const Model& model, const WritePiece& write) {
  // Keyed by position in this list, so that weights do not depend on which other steps the model has.
  for (const auto& [number, initial] : std::views::enumerate(model.initial)) {
    const uint64_t key = random_bits(model.seed, number);
    std::vector<float> values = initial.values;
    values.resize(model.graph.elements(initial.tensor));
    for (size_t i = initial.values.size(); i < values.size(); ++i)
      values[i] = initial.centre + initial.spread * random_signed(key, i);
    write(initial.tensor, std::move(values), 0);
  }
}

void write_synthetic_set(const Model& model, const WritePiece& write) {
  for (size_t which = 0; which < model.train_set.samples.size(); ++which) {
    write_samples(model, model.train_set.samples[which], write,
                  [&](const Sample& sample, int64_t element, int64_t elements) {
                    return sample.input(which, element, elements);
                  });
  }
  if (model.train_set.labels == kNoTensor) return;
  write_samples(model, model.train_set.labels, write,
                [](const Sample& sample, int64_t element, int64_t /*elements*/) { return sample.label(element); });
}

}  // namespace trainsoak
