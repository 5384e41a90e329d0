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

  template <class Term, class Join>
  [[nodiscard]] TRAINSOAK_KERNEL float fold(int64_t count, float start, Term term, Join join) const {
    Simd<Width> wide = start;
    Pack<1> total = start;
    (*this)(count, [&]<class V>(V lanes, int64_t column) {
      if constexpr (V::kWidth == Width) {
        wide = join(wide, term(lanes, column));
      } else {
        total = fold_lanes(total, term(lanes, column), join);
      }
    });
    return (count < Width ? total : fold_lanes(total, wide, join)).first();
  }
};

// By value: stores through the kernel's pointers then cannot change its arguments, which stay in registers.
template <int Width, class Body>
[[gnu::flatten, gnu::noinline]] void run_each(const Body body, int64_t first, int64_t end) {
  for (int64_t row = first; row < end; ++row) body(row, AllColumns<Width>());
}

// Row by row, as memory lies.
template <int Width, Strip Body>
[[gnu::flatten, gnu::noinline]] void run_each(const Body body, int64_t first, int64_t end) {
  const int64_t columns = body.grid().columns;
  for (int64_t row = first; row < end; ++row) {
    AllColumns<Width>()(columns,
                        [&]<class V>(V, int64_t column) { body.template walk<V>({row * columns, 0, 1}, column); });
  }
}

template <int Width, class Body>
  requires Strip<Body> && Reduction<Body>
[[gnu::flatten, gnu::noinline]] void run_each(const Body body, int64_t first, int64_t end) {
  const auto [rows, columns, alignment] = body.grid();
  for (int64_t part = first; part < end; ++part) {
    float* const sums = body.partials.sums + part * 2 * columns;
    const int64_t start = rows * part / body.partials.parts;
    const int64_t stop = rows * (part + 1) / body.partials.parts;
    for (int64_t row = start; row < stop; row += kChunkRows) {
      const Rows chunk{row * columns, columns, smaller(kChunkRows, stop - row)};
      AllColumns<Width>()(columns, [&]<class V>(V, int64_t column) {
        const Sums<V> more = body.template walk<V>(chunk, column);
        (row == start ? more.first : more.first + V::load(sums, column)).store(sums, column);
        (row == start ? more.second : more.second + V::load(sums, columns + column)).store(sums, columns + column);
      });
    }
  }
}

template <int Width, class Body>
[[gnu::flatten, gnu::noinline]] void finish(const Body body) {
  const int64_t columns = body.grid().columns;
  const Rows parts{0, 2 * columns, body.partials.parts};
  const View sums{body.partials.sums};
  AllColumns<Width>()(columns, [&]<class V>(V, int64_t column) {
    body.finish(Sums<V>{fused::sum_rows<V>(sums, parts, column), fused::sum_rows<V>(sums, parts, columns + column)},
                column);
  });
}

}  // namespace

template <int Width>
[[gnu::flatten]] void RowRunner<Width>::run(const Kernel& kernel, int64_t first, int64_t end) {
  std::visit([&](const auto& body) { run_each<Width>(body, first, end); }, kernel);
}

template <int Width>
[[gnu::flatten]] void RowRunner<Width>::finish(const Kernel& kernel) {
  std::visit(
      [&]<class Body>(const Body& body) {
        if constexpr (Reduction<Body>) cpu::finish<Width>(body);
      },
      kernel);
}

template struct RowRunner<TRAINSOAK_SIMD_WIDTH>;

}  // namespace trainsoak::cpu
