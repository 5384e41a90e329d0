#include "tests/support/host_gpu.hpp"

#include "kernels/fused/grid.hpp"
#include "kernels/sampler.hpp"
#include "tests/kernels/contract.hpp"

namespace trainsoak::testing {

std::vector<BackendUnderTest> backends_under_test() {
  return {{"cuda_on_host", [] { return make_host_gpu(); }, {.replay_graph = true}},
          {"cuda_on_host_unfused", [] { return make_host_gpu(false); }}};
}

TEST(Divisor, AgreesWithDivision) {
  for (uint64_t trial = 0; trial < 100000; ++trial) {
    const int divisor = 1 + static_cast<int>(random_bits(1, trial) >> (34 + trial % 30));
    const int value = trial % 7 == 0 ? INT32_MAX : static_cast<int>(random_bits(2, trial) >> 33);
    ASSERT_EQ(Divisor(divisor).quotient(value), value / divisor) << value << " / " << divisor;
  }
}

TEST(Sampler, VisitsEverySampleOnceAnEpochInANewOrder) {
  for (const int64_t stored : {1, 2, 5, 64, 1000}) {
    const Sampler sampler{.seed = 9, .stored = stored};
    std::array<std::vector<int64_t>, 2> epochs;
    for (int64_t i = 0; i < 2 * stored; ++i) epochs.at(i / stored).push_back(sampler.sample_at(i));
    EXPECT_TRUE(stored < 64 || epochs[0] != epochs[1]);
    for (std::vector<int64_t>& epoch : epochs) {
      std::ranges::sort(epoch);
      for (int64_t i = 0; i < stored; ++i) ASSERT_EQ(epoch[i], i);
    }
  }
}

}  // namespace trainsoak::testing
