#include <algorithm>

#include "bench/base/interrupt.hpp"
#include "bench/base/spawn.hpp"
#include "bench/commands/common.hpp"
#include "bench/measure/supervise/turns.hpp"
#include "layers/input.hpp"

namespace trainsoak {

Saved watch(const WatchSpec& spec, const StoreChoice& store, const OutputFiles& reports, Progress& progress) {
  if (spec.command.empty() == !spec.pid) throw InputError("watch takes either `-- COMMAND` or `--pid PID`");
  if (spec.name && (spec.name->empty() || spec.name->size() > 200))
    throw InputError("--name: give 1 to 200 characters");
  const bool is_compared = spec.name || store.baseline;
  const Baseline baseline = is_compared ? load_baseline(store) : Baseline();
  Result result = start_result("watch");
  std::optional<Saver> saver;
  if (spec.name) saver.emplace(Store(store.folder).new_run_path(result), progress);
  if (spec.name && !spec.pid) {
    if (const CommandOutput head = ask_program({"git", "rev-parse", "--short=12", "HEAD"}); head.succeeded)
      result.commit = head.out;
  }

  // The program has the processors to itself, so the machine's own pace is taken before and after it.
  const bool is_timed = is_compared && spec.step_pattern;
  Case pace;
  if (is_timed) note_machine_pace(pace);
  const auto save_so_far = [&](const Case& so_far) {
    result.cases = {so_far};
    saver->save(result);
  };
  result.cases = {watch_program(spec, saver ? Checkpoints::Take(save_so_far) : nullptr)};
  Case& watched = result.cases.front();
  catch_interrupts();
  std::tie(watched.control_ms, watched.exchange_ms) = std::pair(pace.control_ms, pace.exchange_ms);
  if (is_timed) note_machine_pace(watched);

  // Earlier runs are of other commits, and say nothing of the noise.
  baseline.compare(watched);
  result.complete = watched.status != Status::interrupted;
  baseline.conclude(result);
  Saved saved{std::move(result)};
  write_own_reports(saved, baseline, reports);
  if (saver) saved.remarks.append_range(saver->finish(saved.result));
  return saved;
}

bool only_crashed(const Case& watched) {
  return watched.status == Status::crashed && std::ranges::none_of(watched.checks, [](const Check& check) {
           return check.verdict == Verdict::fail && check.name != kSupport;
         });
}

}  // namespace trainsoak
