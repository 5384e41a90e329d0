#pragma once

#include <string>
#include <vector>

#include "layers/model.hpp"

namespace trainsoak::testing {

constexpr uint64_t kSeedOfCases = 7;

struct LayerCase {
  std::string name;
  int batch;
  std::string input;  // a shape, or a list of named inputs
  std::string layers;
  std::string optimizer = R"({"type": "adamw", "lr": 0.01})";
  std::string loss{};

  [[nodiscard]] Workload workload() const;
  [[nodiscard]] Model model() const;
};

// The one table that every back end, and the reference itself, is held to.
const std::vector<LayerCase>& layer_cases();

}  // namespace trainsoak::testing
