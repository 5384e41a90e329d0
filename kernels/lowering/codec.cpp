#include "kernels/lowering/codec.hpp"

#include <cstring>

namespace trainsoak {
namespace {

template <class Visit>
void with_stored_type(DataType type, Visit visit) {
  switch (type) {
    case DataType::f32: visit(float{}); break;
    case DataType::bf16: visit(BFloat16{}); break;
    case DataType::f16: visit(Half{}); break;
    case DataType::u16: visit(uint16_t{}); break;
    case DataType::u8: visit(uint8_t{}); break;
  }
}

}  // namespace

std::vector<std::byte> encode(std::span<const float> values, DataType type) {
  std::vector<std::byte> bytes(values.size() * size_of(type));
  with_stored_type(type, [values, out = bytes.data()](auto stored) {
    for (size_t i = 0; i < values.size(); ++i) {
      narrow(values[i], stored);
      std::memcpy(out + i * sizeof stored, &stored, sizeof stored);
    }
  });
  return bytes;
}

std::vector<float> decode(std::span<const std::byte> bytes, DataType type) {
  std::vector<float> values(bytes.size() / size_of(type));
  with_stored_type(type, [bytes, out = std::span(values)](auto stored) {
    for (size_t i = 0; i < out.size(); ++i) {
      std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
      out[i] = widen(stored);
    }
  });
  return values;
}

}  // namespace trainsoak
