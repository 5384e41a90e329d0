#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trainsoak {

// Turns the step numbers that a program gives into a count that never falls. A number that falls starts a new epoch.
class StepCounter {
 public:
  int64_t count(int64_t number);

 private:
  std::optional<int64_t> last_;
  int64_t first_ = 0;
  int64_t stride_ = 1;
  bool keeps_stride_ = false;
  int64_t total_ = 0;
};

// A loss that a program prints.
struct PrintedLoss {
  std::map<int64_t, double> values{};  // the finite ones by step, thinned out in a long run
  int64_t spacing = 1;
  std::optional<int64_t> non_finite_since{};  // the step from which it has been NaN or infinite
};

// Reads "loss 0.3", "val_loss=nan" and the like.
void note_losses(std::string_view printed, int64_t step, std::map<std::string, PrintedLoss>& losses);

// When a program reached its steps, in memory that does not grow with the run.
class StepLog {
 public:
  struct Mark {
    double seconds = 0;
    int64_t steps = 0;
  };

  // Lines that arrive closer together than this say little of the time between them.
  static constexpr double kLeastSpacing = 0.1;

  // Gives whether the time was kept as a mark.
  bool add(double seconds, int64_t number);

  [[nodiscard]] bool empty() const { return marks_.empty(); }
  [[nodiscard]] Mark first() const { return marks_.front(); }
  [[nodiscard]] Mark last() const { return latest_; }
  [[nodiscard]] Mark last_mark() const { return marks_.back(); }
  // Between two marks, steps are taken to be even.
  [[nodiscard]] int64_t steps_at(double seconds) const;
  [[nodiscard]] std::optional<double> step_ms_at(double seconds) const;
  [[nodiscard]] double longest_pause() const { return longest_pause_; }
  // From each mark to the next.
  [[nodiscard]] std::vector<double> step_times_ms() const;

 private:
  StepCounter counter_;
  std::vector<Mark> marks_;
  Mark latest_;
  double longest_pause_ = 0;
  double spacing_seconds_ = kLeastSpacing;
};

double step_ms(const StepLog::Mark& from, const StepLog::Mark& to);

}  // namespace trainsoak
