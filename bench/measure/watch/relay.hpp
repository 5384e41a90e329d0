#pragma once

#include <memory>
#include <string>

#include "bench/verdicts/programs.hpp"

namespace trainsoak {

// Passes a program's output on byte for byte, and reads step numbers from it. Its standard output is a pseudo-terminal,
// since behind a pipe most programs hold their lines back.
class Relay {
 public:
  // `out` and `error` are where its two outputs go. Throws InputError for a pattern that is wrong or has no group.
  Relay(const std::string& pattern, int out, int error);
  ~Relay();

  // The program's ends, until `start`.
  [[nodiscard]] int program_out() const;
  [[nodiscard]] int program_error() const;
  // Times in the log count from `start_ns`.
  void start(int64_t start_ns);
  void copy_window_size() const;
  // Passes on what is left, once the program has ended.
  void finish();
  // Adds the steps and losses so far.
  void fill(Recording& recording) const;
  // These are empty before the first step. A mark's time is the more exact.
  [[nodiscard]] std::optional<StepLog::Mark> last_step() const;
  [[nodiscard]] std::optional<StepLog::Mark> last_mark() const;
  [[nodiscard]] std::optional<double> first_step_seconds() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trainsoak
