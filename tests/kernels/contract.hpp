#pragma once

#include <gtest/gtest.h>

#include "kernels/backend.hpp"

namespace trainsoak::testing {

struct BackendUnderTest {
  std::string name;
  std::function<std::unique_ptr<Backend>()> make;  // throws Unsupported where there is no such device
  CompileOptions options{};
};

// Each test program links other back ends, and defines this.
std::vector<BackendUnderTest> backends_under_test();

}  // namespace trainsoak::testing
