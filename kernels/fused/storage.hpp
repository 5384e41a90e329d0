#pragma once

#include <cstdint>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define TRAINSOAK_KERNEL __device__ __forceinline__
#define TRAINSOAK_UNROLL _Pragma("unroll")
#else
#include <bit>
#include <cmath>
#define TRAINSOAK_KERNEL [[gnu::always_inline]] inline
#define TRAINSOAK_UNROLL
#endif

namespace trainsoak {

enum class DataType : uint8_t { f32, bf16, f16, u16, u8 };

constexpr int64_t size_of(DataType type) {
  if (type == DataType::f32) return 4;
  return type == DataType::u8 ? 1 : 2;
}

// Floating-point elements whose type is known at run time.
struct View {
  void* data = nullptr;
  DataType type = DataType::f32;

  constexpr explicit operator bool() const { return data != nullptr; }
};

struct BFloat16 {
  uint16_t bits;
};

struct Half {
  uint16_t bits;
};

template <class Number>
TRAINSOAK_KERNEL float widen(Number value) {
  return static_cast<float>(value);
}

template <class Number>
TRAINSOAK_KERNEL void narrow(float value, Number& stored) {
  stored = static_cast<Number>(value);
}

#ifdef __CUDACC__
TRAINSOAK_KERNEL float widen(BFloat16 value) { return __bfloat162float(__ushort_as_bfloat16(value.bits)); }
TRAINSOAK_KERNEL float widen(Half value) { return __half2float(__ushort_as_half(value.bits)); }
TRAINSOAK_KERNEL void narrow(float value, BFloat16& stored) {
  stored.bits = __bfloat16_as_ushort(__float2bfloat16_rn(value));
}
TRAINSOAK_KERNEL void narrow(float value, Half& stored) { stored.bits = __half_as_ushort(__float2half_rn(value)); }
#else
TRAINSOAK_KERNEL float widen(BFloat16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }
TRAINSOAK_KERNEL void narrow(float value, BFloat16& stored) {
  const auto bits = std::bit_cast<uint32_t>(value);
  stored.bits = std::isnan(value) ? 0x7FC0 : static_cast<uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

// With no 16-bit type, which an OpenCL module may not name unless the device has it.
TRAINSOAK_KERNEL float widen_by_bits(Half value) {
  const uint32_t size = value.bits & 0x7FFFU;
  const uint32_t bits = size < 0x400 ? std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F)
                                     : (size << 13) + (size < 0x7C00 ? 0x38000000 : 0x70000000);
  return std::bit_cast<float>(bits | (value.bits & 0x8000U) << 16);
}

TRAINSOAK_KERNEL Half narrow_by_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t size = bits & 0x7FFFFFFF;
  uint32_t half = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
  // Beside a half, the last bit of a float is worth the least subnormal.
  if (size < 0x38800000) half = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3F000000;
  if (size >= 0x47800000) half = size > 0x7F800000 ? 0x7E00 : 0x7C00;
  return {static_cast<uint16_t>(half | (bits >> 16 & 0x8000))};
}

#ifdef __SPIRV__
TRAINSOAK_KERNEL float widen(Half value) { return widen_by_bits(value); }
TRAINSOAK_KERNEL void narrow(float value, Half& stored) { stored = narrow_by_bits(value); }
#else
TRAINSOAK_KERNEL float widen(Half value) { return static_cast<float>(std::bit_cast<_Float16>(value.bits)); }
TRAINSOAK_KERNEL void narrow(float value, Half& stored) {
  stored.bits = std::bit_cast<uint16_t>(static_cast<_Float16>(value));
}
#endif
#endif

}  // namespace trainsoak
