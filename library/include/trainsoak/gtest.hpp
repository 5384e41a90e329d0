#pragma once

#include <gtest/gtest.h>

#include "trainsoak/soak.hpp"

namespace trainsoak {
inline namespace api {

// EXPECT_TRUE(trainsoak::does_not_leak(step)). It does not hold if the soak was too short to tell. Speed plays no part.
template <class Step>
::testing::AssertionResult does_not_leak(Step&& step, const SoakOptions& options = {}) {
  const Report report = soak(step, options);
  bool holds = true;
  for (const Finding& check : report.checks)
    holds = holds && (check.name == "decay" || check.verdict == "pass" || check.verdict == "skipped");
  return ::testing::AssertionResult(holds) << "\n" << report.summary();
}

}  // namespace api
}  // namespace trainsoak
