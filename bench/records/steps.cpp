#include "bench/records/steps.hpp"

#include <algorithm>
#include <cmath>

namespace trainsoak {
namespace {

constexpr size_t kMostMarks = 4096;

}  // namespace

double step_ms(const StepLog::Mark& from, const StepLog::Mark& to) {
  return 1e3 * (to.seconds - from.seconds) / static_cast<double>(to.steps - from.steps);
}

int64_t StepCounter::count(int64_t number) {
  if (!last_) {
    last_ = first_ = number;
    return total_ = number;
  }
  // Several ranks print the same steps, some a little late.
  if (number <= *last_ && (number == *last_ || (number > first_ && 2 * number > *last_))) return total_;
  if (number > *last_) {
    keeps_stride_ = number - *last_ == stride_;
    stride_ = number - *last_;
    total_ += stride_;
  } else {
    total_ += number > 0 ? number : (keeps_stride_ ? stride_ : 1);
  }
  last_ = number;
  return total_;
}

bool StepLog::add(double seconds, int64_t number) {
  const int64_t steps = counter_.count(number);
  if (!marks_.empty() && steps == latest_.steps) return false;
  if (!marks_.empty()) longest_pause_ = std::max(longest_pause_, seconds - latest_.seconds);
  latest_ = {seconds, steps};
  if (!marks_.empty() && seconds < marks_.back().seconds + spacing_seconds_) return false;
  marks_.push_back(latest_);
  if (marks_.size() <= kMostMarks) return true;
  for (size_t i = 0; i <= kMostMarks / 2; ++i) marks_[i] = marks_[2 * i];
  marks_.resize(kMostMarks / 2 + 1);
  spacing_seconds_ = (seconds - marks_.front().seconds) / (kMostMarks / 2.0);
  return true;
}

int64_t StepLog::steps_at(double seconds) const {
  const auto next = std::ranges::upper_bound(marks_, seconds, {}, &Mark::seconds);
  if (next == marks_.begin()) return next->steps;
  if (seconds >= latest_.seconds) return latest_.steps;
  const Mark& from = *std::prev(next);
  return from.steps +
         std::llround(1e3 * (seconds - from.seconds) / step_ms(from, next == marks_.end() ? latest_ : *next));
}

std::optional<double> StepLog::step_ms_at(double seconds) const {
  const auto next = std::ranges::upper_bound(marks_, seconds, {}, &Mark::seconds);
  if (next == marks_.begin() || next == marks_.end()) return std::nullopt;
  return step_ms(*std::prev(next), *next);
}

std::vector<double> StepLog::step_times_ms() const {
  std::vector<double> times;
  for (size_t i = 1; i < marks_.size(); ++i) times.push_back(step_ms(marks_[i - 1], marks_[i]));
  return times;
}

}  // namespace trainsoak
