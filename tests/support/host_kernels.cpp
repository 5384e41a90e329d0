#include "tests/support/host_kernels.hpp"

#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "kernels/gpu/blocks.hpp"

namespace trainsoak::testing {
namespace {

struct HostWarp {
  int scramble;

  template <class Phase>
  void each(Phase phase) const {
    for (int lane = 0; lane < gpu::kWarpThreads; ++lane) phase(lane ^ scramble);
  }

  template <class Value, class Join>
  [[nodiscard]] Pack<1> fold(Value value, Join join) const {
    std::array<Pack<1>, gpu::kWarpThreads> totals;
    each([&](int lane) { totals[lane] = value(lane); });
    for (int apart = gpu::kWarpThreads / 2; apart > 0; apart /= 2) {
      for (int lane = 0; lane < apart; ++lane) totals[lane] = join(totals[lane], totals[lane + apart]);
    }
    return totals[0];
  }
};

struct HostBlock {
  int index;
  float* shared;
  int scramble;

  template <class Phase>
  void each(Phase phase) const {
    for (int thread = 0; thread < gpu::kBlockThreads; ++thread) phase(thread ^ scramble);
  }

  template <class Phase>
  void each_warp(Phase phase) const {
    for (int warp = 0; warp < gpu::kBlockThreads / gpu::kWarpThreads; ++warp)
      phase(warp ^ (scramble / gpu::kWarpThreads), HostWarp{scramble % gpu::kWarpThreads});
  }

  static bool arrives_last(uint32_t& count, uint32_t of) {
    const uint32_t before = std::exchange(count, count + 1 < of ? count + 1 : 0);
    return before == of - 1;
  }
};

template <class Body>
[[gnu::flatten]] void run_block(const Body& body, const gpu::LayoutOf<Body> layout, int index, int scramble) {
  alignas(32) std::array<float, Reduction<Body> ? gpu::kSharedFloats : 1> shared{};
  shared.fill(NAN);
  HostBlock block{index, shared.data(), scramble};
  gpu::run_block(body, layout, block);
}

}  // namespace

void run_on_host(const Kernel& kernel, const AnyLayout& layout, int64_t blocks) {
  static std::minstd_rand random;
  // Nothing reads what the control computes, and all of it would take the host a second.
  std::vector<int> order(std::holds_alternative<fused::Control>(kernel) ? 1 : blocks);
  std::ranges::iota(order, 0);
  std::ranges::shuffle(order, random);
  std::visit(
      [&]<class Body>(const Body& body) {
        for (const int index : order)
          run_block(body, std::get<gpu::LayoutOf<Body>>(layout), index,
                    static_cast<int>(random() % gpu::kBlockThreads));
      },
      kernel);
}

}  // namespace trainsoak::testing
