#pragma once

#include <filesystem>
#include <vector>

#include "layers/model.hpp"

namespace trainsoak {

struct LabelledImages {
  std::vector<uint8_t> pixels;
  std::vector<uint8_t> labels;
};

struct Dataset {
  LabelledImages train;
  LabelledImages test;

  [[nodiscard]] DataCounts counts() const { return {std::ssize(train.labels), std::ssize(test.labels)}; }
};

// Reads the four files of an MNIST-style set, gzipped or not, and checks that they suit the workload.
Dataset read_idx_folder(const std::filesystem::path& folder, const Workload& workload);

}  // namespace trainsoak
