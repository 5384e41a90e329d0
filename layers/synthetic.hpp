#pragma once

#include <functional>

#include "layers/model.hpp"

// The seeded values with which a model starts.
namespace trainsoak {

// Data is handed over in pieces of this many elements, so that the host never holds it all as floats.
constexpr int64_t kPiece = 1 << 16;

using WritePiece = std::function<void(TensorId tensor, std::vector<float> values, int64_t first_element)>;

void write_initial_values(const Model& model, const WritePiece& write);
// Each label stands for a hidden class, which also shapes the inputs at its position.
void write_synthetic_set(const Model& model, const WritePiece& write);

}  // namespace trainsoak
