#pragma once

#include "kernels/program.hpp"

namespace trainsoak::reference {

struct Mismatch {
  int layer = 0;
  Pass pass = Pass::forward;
  std::string summary{};
};

// The first elements checked of one result, by which two libraries can be held against each other.
struct Excerpt {
  Pass pass = Pass::forward;
  std::vector<double> values{};
  std::vector<double> tolerances{};
};

struct Verification {
  int64_t elements = 0;                // compared
  double worst_share = 0;              // of its tolerance that any element used
  std::vector<Excerpt> excerpts{};     // of products
  std::vector<Mismatch> mismatches{};  // at most one for each tensor

  void add(const Verification& more);
};

// Runs one step of a program compiled with `inspect`, and holds each operation's results against the reference's on
// the very inputs that the operation had. Through a whole network, rounding would flip ReLU masks and hide real errors.
// A product that needs more multiplications than `budget` has a seeded sample of its elements checked.
// `after_step` is called between the step and its checking.
Verification verify_step(Program& program, int step, int64_t budget = INT64_MAX,
                         const std::function<void()>& after_step = {});

}  // namespace trainsoak::reference
