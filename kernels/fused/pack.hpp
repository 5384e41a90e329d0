#pragma once

#include <array>
#include <cmath>
#include <type_traits>

#include "kernels/fused/storage.hpp"

namespace trainsoak {

// Neighbouring elements in the hands of one GPU thread. The CPU's Simd has the same interface, and kernels are written
// against either.
template <int Width>
class Pack {
 public:
  static constexpr int kWidth = Width;

  // NOLINTNEXTLINE(google-explicit-constructor): scalars mix freely with lanes
  TRAINSOAK_KERNEL Pack(float value = 0) {
    for (int i = 0; i < Width; ++i) lanes_[i] = value;
  }

  // Addresses must be aligned to the whole pack.
  template <class Stored>
  TRAINSOAK_KERNEL static Pack load(const Stored* data, int64_t index) {
    const Aligned<Stored> stored = *reinterpret_cast<const Aligned<Stored>*>(data + index);
    return from([&](int i) { return widen(stored.lanes[i]); });
  }

  template <class Stored>
  TRAINSOAK_KERNEL void store(Stored* data, int64_t index) const {
    Aligned<Stored> stored{};
    for (int i = 0; i < Width; ++i) narrow(lanes_[i], stored.lanes[i]);
#ifdef __CUDACC__
    // nvcc may split a struct's store into one for each lane.
    using Word =
        std::conditional_t<sizeof stored == 16, uint4, std::conditional_t<sizeof stored == 8, uint2, decltype(stored)>>;
    Word word;
    memcpy(&word, &stored, sizeof word);
    *reinterpret_cast<Word*>(data + index) = word;
#else
    *reinterpret_cast<Aligned<Stored>*>(data + index) = stored;
#endif
  }

  TRAINSOAK_KERNEL static Pack load(View view, int64_t index) {
    if (view.type == DataType::f32) return load(static_cast<const float*>(view.data), index);
    if (view.type == DataType::bf16) return load(static_cast<const BFloat16*>(view.data), index);
    return load(static_cast<const Half*>(view.data), index);
  }

  TRAINSOAK_KERNEL void store(View view, int64_t index) const {
    if (view.type == DataType::f32) {
      store(static_cast<float*>(view.data), index);
    } else if (view.type == DataType::bf16) {
      store(static_cast<BFloat16*>(view.data), index);
    } else {
      store(static_cast<Half*>(view.data), index);
    }
  }

  [[nodiscard]] TRAINSOAK_KERNEL float first() const { return lanes_[0]; }

  [[nodiscard]] TRAINSOAK_KERNEL bool is_finite() const {
    float probe = 0;
    for (int i = 0; i < Width; ++i) probe += lanes_[i] * 0;
    return probe == 0;
  }

  TRAINSOAK_KERNEL friend Pack operator+(Pack a, Pack b) {
    return from([&](int i) { return a.lanes_[i] + b.lanes_[i]; });
  }
  TRAINSOAK_KERNEL friend Pack operator-(Pack a, Pack b) {
    return from([&](int i) { return a.lanes_[i] - b.lanes_[i]; });
  }
  TRAINSOAK_KERNEL friend Pack operator*(Pack a, Pack b) {
    return from([&](int i) { return a.lanes_[i] * b.lanes_[i]; });
  }
  TRAINSOAK_KERNEL friend Pack operator/(Pack a, Pack b) {
    return from([&](int i) { return a.lanes_[i] / b.lanes_[i]; });
  }
  TRAINSOAK_KERNEL friend Pack if_greater(Pack a, Pack b, Pack yes, Pack no) {
    return from([&](int i) { return a.lanes_[i] > b.lanes_[i] ? yes.lanes_[i] : no.lanes_[i]; });
  }
  TRAINSOAK_KERNEL friend Pack if_equal(Pack a, Pack b, Pack yes, Pack no) {
    return from([&](int i) { return a.lanes_[i] == b.lanes_[i] ? yes.lanes_[i] : no.lanes_[i]; });
  }
  TRAINSOAK_KERNEL friend Pack square_root(Pack a) {
    return from([&](int i) { return sqrtf(a.lanes_[i]); });
  }
  TRAINSOAK_KERNEL friend Pack exponential(Pack a) {
    return from([&](int i) { return expf(a.lanes_[i]); });
  }

  // 0, 1, 2 and so on.
  TRAINSOAK_KERNEL static Pack lane_numbers() {
    return from([](int i) { return static_cast<float>(i); });
  }

 private:
  template <class Stored>
  struct alignas(sizeof(Stored) * Width) Aligned {
    std::array<Stored, Width> lanes;
  };

  template <class Lane>
  TRAINSOAK_KERNEL static Pack from(Lane lane) {
    Pack result;
    for (int i = 0; i < Width; ++i) result.lanes_[i] = lane(i);
    return result;
  }

  std::array<float, Width> lanes_{};
};

TRAINSOAK_KERNEL float load_one(View view, int64_t index) { return Pack<1>::load(view, index).first(); }

}  // namespace trainsoak
