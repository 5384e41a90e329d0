// Compiled once for each instruction set. Everything is inlined, so that the linker is left no shared function whose
// AVX-512 copy it could hand to an older processor.
#include "kernels/cpu/rows.hpp"

#include "kernels/cpu/simd.hpp"

namespace trainsoak::cpu {
namespace {

template <int Width>
struct AllColumns {
  template <class Body>
  TRAINSOAK_KERNEL void operator()(int64_t count, Body body) const {
    int64_t column = 0;
    for (; column + Width <= count; column += Width) body(Simd<Width>(), column);
    if constexpr (Width > 4) {
      for (; column + 4 <= count; column += 4) body(Simd<4>(), column);
    }
    for (; column < count; ++column) body(Pack<1>(), column);
  }
};

// By value: stores through the kernel's pointers then cannot change its arguments, which stay in registers.
template <int Width, class Body>
[[gnu::flatten, gnu::noinline]] void run_each(const Body body, int64_t first, int64_t end) {
  for (int64_t row = first; row < end; ++row) body(row, AllColumns<Width>());
}

}  // namespace

template <int Width>
[[gnu::flatten]] void run_rows(const Kernel& kernel, int64_t first, int64_t end) {
  std::visit([&](const auto& body) { run_each<Width>(body, first, end); }, kernel);
}

template void run_rows<TRAINSOAK_SIMD_WIDTH>(const Kernel&, int64_t, int64_t);

}  // namespace trainsoak::cpu
