#include "kernels/fused/storage.hpp"
#include "kernels/opencl/backend.hpp"
#include "tests/kernels/contract.hpp"

namespace trainsoak::testing {

std::vector<BackendUnderTest> backends_under_test() {
  return {{"opencl", [] { return opencl::make_backend(0); }}};
}

namespace {

TEST(HalfByBits, IsTheCompilersAtAndBetweenAllValues) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const Half half{static_cast<uint16_t>(bits)};
    const float value = widen(half);
    ASSERT_EQ(std::isnan(widen_by_bits(half)), std::isnan(value));
    ASSERT_EQ(std::isnan(widen(narrow_by_bits(value))), std::isnan(value));
    if (std::isnan(value)) continue;
    ASSERT_EQ(std::bit_cast<uint32_t>(widen_by_bits(half)), std::bit_cast<uint32_t>(value));
    const float next = std::abs(value) >= 65504 ? value / 65504 * 65536 : widen(Half{static_cast<uint16_t>(bits + 1)});
    const float tie = (value + next) / 2;
    for (const float near : {value, std::nextafter(tie, value), tie, std::nextafter(tie, next)}) {
      Half expected{};
      narrow(near, expected);
      ASSERT_EQ(narrow_by_bits(near).bits, expected.bits) << near;
    }
  }
}

}  // namespace
}  // namespace trainsoak::testing
