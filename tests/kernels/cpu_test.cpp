#include "kernels/cpu/backend.hpp"
#include "tests/kernels/contract.hpp"

namespace trainsoak::testing {

std::vector<BackendUnderTest> backends_under_test() { return {{"cpu", cpu::make_backend}}; }

}  // namespace trainsoak::testing
