#include "bench/measure/watch/command_turns.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <ranges>

#include "bench/base/clock.hpp"
#include "bench/base/interrupt.hpp"
#include "bench/base/spawn.hpp"
#include "bench/base/units.hpp"
#include "bench/measure/supervise/turns.hpp"
#include "bench/measure/watch/guardian.hpp"
#include "bench/measure/watch/process_tree.hpp"
#include "bench/measure/watch/relay.hpp"
#include "bench/measure/watch/subject.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

constexpr size_t kTurns = 8;
constexpr size_t kFewestTurns = 3;
constexpr double kPollSeconds = 0.01;
constexpr double kLookSeconds = 0.25;  // for new processes

// One fresh process tree of a command. Whatever goes wrong with it throws WorkerFailure.
class Contestant {
 public:
  Contestant(const Rival& rival, const std::optional<std::string>& pattern, const HeldSignals& signals,
             const HeldOutput& output)
      : rival_(rival), signals_(signals) {
    if (pattern) relay_.emplace(*pattern, output.file(), output.file());
    const FileDescriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    const int out = relay_ ? relay_->program_out() : output.file();
    start_ns_ = monotonic_ns();
    id_ = spawn({rival.command, {}, nothing.get(), out, out, &signals.mask_before(), true});
    guardian_.guard({&id_, 1});
    if (relay_) relay_->start(start_ns_);
    tree_.emplace(id_, false);
  }

  // The next time that it is seen at a step. Empty if it ends first.
  std::optional<StepLog::Mark> next_mark() {
    const double after = std::max(awake_since_, last_mark_seconds_);
    std::optional<StepLog::Mark> mark;
    if (!wait_until([&] { return (mark = relay_->last_mark()) && mark->seconds > after; })) return std::nullopt;
    last_mark_seconds_ = mark->seconds;
    return mark;
  }

  // A step's time, between two lines that came while it was awake.
  std::optional<double> take_turn() {
    awake_since_ = seconds();
    guardian_.signal(SIGCONT);
    const std::optional<StepLog::Mark> first = next_mark();
    const std::optional<StepLog::Mark> second = first ? next_mark() : std::nullopt;
    pause();
    return second ? std::optional(step_ms(*first, *second)) : std::nullopt;
  }

  double time_alone() {
    std::vector<double> times;
    for (std::optional<StepLog::Mark> from = next_mark(), to; from && times.size() < 2 * kTurns && (to = next_mark());
         from = to)
      times.push_back(step_ms(*from, *to));
    if (times.empty()) throw WorkerFailure(Status::skipped, label() + " printed too few steps");
    return median(times);
  }

  double time_whole_run() {
    wait_until([] { return false; });
    return seconds();
  }

  void pause() {
    do guardian_.signal(SIGSTOP);
    while (guard_new_groups());
  }

 private:
  [[nodiscard]] double seconds() const { return seconds_since(start_ns_); }
  [[nodiscard]] std::string label() const { return "the " + rival_.watched.stack.label + " command"; }

  bool guard_new_groups() {
    next_look_seconds_ = seconds() + kLookSeconds;
    return guardian_.guard(std::vector(std::from_range, std::views::keys(tree_->sample())));
  }

  // Gives false if it ends first.
  bool wait_until(const std::function<bool()>& has_come) {
    // Far longer than all of its run alone.
    const double deadline = seconds() + 10 + 3 * rival_.watched.seconds.value_or(0);
    while (!has_come()) {
      int status = 0;
      has_ended_ = has_ended_ || waitpid(id_, &status, WNOHANG) == id_;
      if (status != 0) throw WorkerFailure(Status::crashed, std::format("{}: {}", label(), how_it_ended(status)));
      if (has_ended_) return false;
      if (seconds() > deadline) throw WorkerFailure(Status::timeout, label() + " hung");
      if (seconds() > next_look_seconds_) guard_new_groups();
      if (const int signal = signals_.wait(kPollSeconds); signal == SIGINT || signal == SIGTERM || signal == SIGHUP)
        note_interrupt(signal);
      if (interrupt_signal() != 0) throw WorkerFailure(Status::interrupted, "it was interrupted");
    }
    return true;
  }

  const Rival& rival_;
  const HeldSignals& signals_;
  std::optional<Relay> relay_;
  Guardian guardian_;  // goes before the relay, whose input then ends
  std::optional<ProcessTree> tree_;
  pid_t id_ = 0;
  int64_t start_ns_ = 0;
  double awake_since_ = 0;
  double last_mark_seconds_ = 0;
  double next_look_seconds_ = kLookSeconds;
  bool has_ended_ = false;
};

struct Match {
  const std::optional<std::string>& pattern;
  PairedSpeed::Turns& turns;
  HeldSignals signals{};
  HeldOutput output{};

  // Empty if they cannot run side by side, as for want of a device's memory, a port or a lock.
  std::optional<double> side_by_side(const Rival& first, const Rival& second) const {
    std::vector<double> ratios;
    try {
      Contestant a(first, pattern, signals, output);
      a.next_mark();
      a.pause();
      Contestant b(second, pattern, signals, output);
      b.next_mark();
      b.pause();
      for (std::optional<double> of_a, of_b;
           ratios.size() < kTurns && (of_a = a.take_turn()) && (of_b = b.take_turn());)
        ratios.push_back(std::log(*of_b / *of_a));
    } catch (const WorkerFailure& failure) {
      if (failure.status == Status::interrupted) throw;
      ratios.clear();
    }
    return ratios.size() < kFewestTurns ? std::nullopt : std::optional(median(ratios));
  }

  double alone(const Rival& rival) {
    output = {};
    Contestant contestant(rival, pattern, signals, output);
    return std::log(pattern ? contestant.time_alone() : contestant.time_whole_run());
  }

  // The logarithm of the second's time over the first's.
  double time_pair(const Rival& first, const Rival& second) {
    if (turns == PairedSpeed::Turns::side_by_side) {
      if (const std::optional<double> ratio = side_by_side(first, second)) return *ratio;
      turns = PairedSpeed::Turns::apart;
    }
    const double of_first = alone(first);
    return alone(second) - of_first;
  }
};

}  // namespace

HeldOutput::HeldOutput() : file_(memfd_create("output", MFD_CLOEXEC)) {}

void HeldOutput::show_end(const std::string& label, Progress& progress) const {
  constexpr off_t kShownBytes = 1500;
  const off_t start = std::max<off_t>(lseek(file(), 0, SEEK_END) - kShownBytes, 0);
  std::string end(kShownBytes, '\0');
  end.resize(std::max<ssize_t>(pread(file(), end.data(), end.size(), start), 0));
  for (const auto line : std::views::split(end, '\n') | std::views::drop(start > 0 ? 1 : 0)) {
    if (!line.empty()) progress.say(std::format("{}| {}", label, std::string_view(line)));
  }
}

Finding time_commands(const Rival& base, const Rival& now, const std::optional<std::string>& step_pattern,
                      double seconds, Progress& progress) {
  PairedSpeed speed{base.watched, now.watched};
  if (!step_pattern) speed.turns = PairedSpeed::Turns::whole_runs;
  Match match{step_pattern, speed.turns};
  try {
    decide_by_pairs(speed, 1, seconds, [&, pairs = 0](bool is_base_first) mutable {
      progress.activity(std::format("pair {}", ++pairs));
      return is_base_first ? match.time_pair(base, now) : -match.time_pair(now, base);
    });
  } catch (const WorkerFailure& failure) {
    const bool is_a_fault = failure.status == Status::crashed || failure.status == Status::timeout;
    if (is_a_fault) match.output.show_end("", progress);
    return {kSpeed, is_a_fault ? Outcome::fail() : Outcome::inconclusive(),
            std::format("The timing did not finish, since {}", failure.what())};
  }
  return speed;
}

}  // namespace trainsoak
