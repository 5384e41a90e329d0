#pragma once

#include "kernels/geometry.hpp"

namespace trainsoak::reference {

constexpr int64_t kOutside = -1;

// The input pixel under a tap of an output pixel's window, or kOutside in the padding.
inline int64_t input_pixel(const Window& window, int64_t output, int64_t tap) {
  int64_t pixel = 0;
  int64_t weight = 1;
  for (int i = 2; i >= 0; --i) {
    const Axis& axis = window.axes.at(i);
    const int64_t position = output % axis.output * axis.stride - axis.padding + tap % axis.kernel * axis.dilation;
    if (position < 0 || position >= axis.input) return kOutside;
    pixel += position * weight;
    weight *= axis.input;
    output /= axis.output;
    tap /= axis.kernel;
  }
  return pixel;
}

// The output pixel whose window has that tap on an input pixel, or kOutside if none has.
inline int64_t output_pixel(const Window& window, int64_t input, int64_t tap) {
  int64_t pixel = 0;
  int64_t weight = 1;
  for (int i = 2; i >= 0; --i) {
    const Axis& axis = window.axes.at(i);
    const int64_t start = input % axis.input + axis.padding - tap % axis.kernel * axis.dilation;
    if (start < 0 || start % axis.stride != 0 || start / axis.stride >= axis.output) return kOutside;
    pixel += start / axis.stride * weight;
    weight *= axis.output;
    input /= axis.input;
    tap /= axis.kernel;
  }
  return pixel;
}

}  // namespace trainsoak::reference
