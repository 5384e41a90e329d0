#pragma once

#include "bench/base/file_descriptor.hpp"
#include "bench/measure/progress.hpp"

// Timing two of a user's commands against each other.
namespace trainsoak {

// Takes what a command prints, which is shown only if it fails.
class HeldOutput {
 public:
  HeldOutput();

  [[nodiscard]] int file() const { return file_.get(); }
  void show_end(const std::string& label, Progress& progress) const;

 private:
  FileDescriptor file_;
};

struct Rival {
  std::vector<std::string> command;
  const Case& watched;  // one run of it alone
};

// The `speed` check of `now` against `base`, from fresh pairs, until it is decided or `seconds` are spent. With no
// pattern, whole runs are timed.
Finding time_commands(const Rival& base, const Rival& now, const std::optional<std::string>& step_pattern,
                      double seconds, Progress& progress);

}  // namespace trainsoak
