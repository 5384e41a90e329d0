// What one work-item does. Clang compiles this to SPIR-V, as SYCL device code, whose pointers need no address space.
#include "kernels/gpu/blocks.hpp"
#include "kernels/opencl/kernel_numbers.h"
#include "kernels/opencl/work_items.hpp"

extern "C" void trainsoak_barrier();

namespace trainsoak::opencl {
namespace {

// Its threads never meet, so they need not be one work-group.
struct LooseBlock {
  int index;
  int thread;

  template <class Phase>
  TRAINSOAK_KERNEL void each(Phase phase) const {
    phase(thread);
  }
};

// A work-group, with a shared float for each lane and one for the result.
struct GroupAsWarp {
  int lane;
  float* shared;

  template <class Phase>
  TRAINSOAK_KERNEL void each(Phase phase) const {
    phase(lane);
  }

  template <class Value, class Join>
  TRAINSOAK_KERNEL Pack<1> fold(Value value, Join join) const {
    shared[lane] = value(lane).first();
    trainsoak_barrier();
    if (lane == 0) {
      Pack<1> total = shared[0];
      for (int other = 1; other < gpu::kWarpThreads; ++other) total = join(total, Pack<1>(shared[other]));
      shared[gpu::kWarpThreads] = total.first();
    }
    trainsoak_barrier();
    return shared[gpu::kWarpThreads];
  }
};

template <class Body>
TRAINSOAK_KERNEL void reduce(const Body& body, const SumLayout& layout, int64_t item) {
  if (item >= layout.items()) return;
  const int64_t columns = layout.grid.columns;
  if (layout.finishes) {
    const auto total = [&](int64_t column) {
      return fused::sum_rows<Pack<1>>(View{body.partials.sums}, {0, 2 * columns, layout.parts}, column);
    };
    return body.finish(Sums<Pack<1>>{total(item), total(columns + item)}, item);
  }
  const int64_t part = item / layout.per_row;
  const int64_t column = item % layout.per_row * layout.width;
  const int64_t first = layout.grid.rows * part / layout.parts;
  const Rows rows{first * columns, columns, layout.grid.rows * (part + 1) / layout.parts - first};
  gpu::with_pack(layout.type, layout.width, [&]<class V>(V) {
    const Sums<V> own = body.template walk<V>(rows, column);
    own.first.store(body.partials.sums, 2 * part * columns + column);
    own.second.store(body.partials.sums, (2 * part + 1) * columns + column);
  });
}

template <size_t Number>
TRAINSOAK_KERNEL void run(const void* arguments, int64_t item, float* shared) {
  if constexpr (Number < std::variant_size_v<AnyKernel>) {
    using Body = std::variant_alternative_t<Number, AnyKernel>;
    const auto& [body, layout] = *static_cast<const Arguments<Body>*>(arguments);
    if constexpr (Reduction<Body>) {
      reduce(body, layout, item);
    } else if constexpr (FoldsRows<Body>) {
      const GroupAsWarp warp{static_cast<int>(item % gpu::kWarpThreads), shared};
      body(item / gpu::kWarpThreads, gpu::WarpColumns<GroupAsWarp>{warp, layout.width});
    } else {
      LooseBlock block{static_cast<int>(item / gpu::kBlockThreads), static_cast<int>(item % gpu::kBlockThreads)};
      gpu::run_block(body, layout, block);
    }
  }
}

#define TRAINSOAK_COUNT(number) +1
static_assert(std::variant_size_v<AnyKernel> <= 0 TRAINSOAK_EACH_KERNEL(TRAINSOAK_COUNT));

}  // namespace
}  // namespace trainsoak::opencl

#define TRAINSOAK_RUN(number)                                                                                          \
  extern "C" [[clang::sycl_external]] void trainsoak_run##number(const void* arguments, int64_t item, float* shared) { \
    trainsoak::opencl::run<number>(arguments, item, shared);                                                           \
  }
TRAINSOAK_EACH_KERNEL(TRAINSOAK_RUN)
