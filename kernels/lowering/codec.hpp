#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/fused/storage.hpp"

// Between floats and the stored types, on the host.
namespace trainsoak {

std::vector<std::byte> encode(std::span<const float> values, DataType type);
std::vector<float> decode(std::span<const std::byte> bytes, DataType type);

}  // namespace trainsoak
