#pragma once

#include "kernels/fused/grid.hpp"

// The kernels that make products of convolutions (im2col). Patches are [sample][output pixel][group][tap][channel of
// the group], so that a group's columns match its weights.
namespace trainsoak::opencl {

struct PatchGeometry {
  Window window{};
  int64_t batch = 0;
  int groups = 1;
  int channels = 1;  // of a group
};

// Takes the last digit, in this base, off a number.
TRAINSOAK_KERNEL int take_digit(int& number, int base) {
  const int digit = number % base;
  number /= base;
  return digit;
}

struct Unfold {
  static constexpr const char* kName = "unfold";
  PatchGeometry shape{};
  View images{};
  View patches{};

  [[nodiscard]] Grid grid() const {
    return {shape.batch * shape.window.output_pixels() * shape.groups * shape.window.taps(), shape.channels};
  }
  [[nodiscard]] DataType type() const { return patches.type; }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    auto rest = static_cast<int>(row);
    int tap = take_digit(rest, static_cast<int>(shape.window.taps()));
    const int group = take_digit(rest, shape.groups);
    int64_t pixel = 0;
    int64_t stride = 1;
    bool is_inside = true;
    for (int i = 2; i >= 0; --i) {
      const Axis& axis = shape.window.axes[i];
      const int at =
          take_digit(rest, axis.output) * axis.stride + take_digit(tap, axis.kernel) * axis.dilation - axis.padding;
      is_inside = is_inside && at >= 0 && at < axis.input;
      pixel += at * stride;
      stride *= axis.input;
    }
    const int64_t from = ((rest * stride + pixel) * shape.groups + group) * shape.channels;
    columns(shape.channels, [&]<class V>(V, int64_t column) {
      V(V::fetch(images, from + column, is_inside)).store(patches, row * shape.channels + column);
    });
  }
};

// Each pixel gathers from the patches that hold it, so no two work-items add to one place.
struct Fold {
  static constexpr const char* kName = "fold";
  PatchGeometry shape{};
  View images{};
  View patches{};

  [[nodiscard]] Grid grid() const { return {shape.batch * shape.window.input_pixels() * shape.groups, shape.channels}; }
  [[nodiscard]] DataType type() const { return patches.type; }

  // Calls visit(output pixel, tap), both counted on from the axes before.
  template <int Number, class Visit>
  TRAINSOAK_KERNEL void each_patch(const std::array<int, 3>& position, int64_t pixel, int tap, Visit visit) const {
    if constexpr (Number == 3) {
      visit(pixel, tap);
    } else {
      const Axis& axis = shape.window.axes[Number];
      for (int own = 0; own < axis.kernel; ++own) {
        const int start = position[Number] + axis.padding - own * axis.dilation;
        if (start < 0 || start % axis.stride != 0 || start / axis.stride >= axis.output) continue;
        each_patch<Number + 1>(position, pixel * axis.output + start / axis.stride, tap * axis.kernel + own, visit);
      }
    }
  }

  template <class Columns>
  TRAINSOAK_KERNEL void operator()(int64_t row, Columns columns) const {
    auto rest = static_cast<int>(row);
    const int group = take_digit(rest, shape.groups);
    std::array<int, 3> position{};
    for (int i = 2; i >= 0; --i) position[i] = take_digit(rest, shape.window.axes[i].input);
    columns(shape.channels, [&]<class V>(V, int64_t column) {
      V sum = 0;
      each_patch<0>(position, rest, 0, [&](int64_t pixel, int tap) {
        sum = sum +
              V::load(patches, ((pixel * shape.groups + group) * shape.window.taps() + tap) * shape.channels + column);
      });
      sum.store(images, row * shape.channels + column);
    });
  }
};

}  // namespace trainsoak::opencl
