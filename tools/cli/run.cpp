#include <fmt/format.h>

#include <algorithm>

#include "bench/probes/host.hpp"
#include "bench/records/units.hpp"
#include "bench/runs/case_judge.hpp"
#include "bench/store/files.hpp"
#include "bench/store/store.hpp"
#include "bench/supervise/interrupt.hpp"
#include "layers/input.hpp"
#include "layers/memory_plan.hpp"
#include "layers/model.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/saver.hpp"

namespace trainsoak::cli {
namespace {

// A model that the user named and that the device could never hold is bad input. In a suite it fails its case alone.
void refuse_if_too_big(const CaseSpec& spec, const Platform& platform) {
  if (!spec.was_named) return;
  const Workload workload = workload_of(spec.job);
  const StepKind kind = spec.job.scenario == Scenario::infer ? StepKind::infer : StepKind::train;
  const double least =
      least_bytes(build_model(workload, {{workload.batch, workload.input, kind}}, {}, 0).graph, spec.job.precision);
  const auto memory = static_cast<double>(platform.description.memory_bytes);
  if (least <= memory) return;
  throw InputError(
      fmt::format("{}: its plan needs at least {} of memory, and {} has {}; lower the batch or the layers' sizes",
                  workload.source, format_bytes(least), platform.device, format_bytes(memory)));
}

}  // namespace

int run(const Options& options) {
  Selection selection = options.selection;
  if (selection.names.empty()) selection.names = {kQuickSuite};
  std::map<std::string, std::vector<CaseSpec>> specs{{"cpu", select_cases(selection, "cpu")}};
  check_outputs(options);
  const Baseline baseline = load_baseline(options);
  const Store store(options.store);
  Result result = start_result("run");
  if (selection.names == std::vector<std::string>{kQuickSuite}) result.suite = kQuickSuite;
  ProgressLine progress;
  Saver saver(store.new_run_path(result), progress);

  catch_interrupts();
  const Devices devices = find_devices(options.devices, result, progress);
  size_t total = 0;
  size_t comparisons = 0;
  for (const Lineup& lineup : devices.lineups) {
    const std::string& backend = lineup.front().backend;
    if (!specs.contains(backend)) specs[backend] = select_cases(selection, backend);
    for (const CaseSpec& spec : specs[backend]) refuse_if_too_big(spec, lineup.front());
    total += specs[backend].size();
    comparisons += specs[backend].size() * std::max<size_t>(lineup.size() - 1, 1);
  }
  if (devices.all_gpus) baseline.require_gpus(result, host_name(), *devices.all_gpus);

  CaseJudge judge(options.limits, baseline, baseline.empty() ? std::vector<Case>() : store.recent_cases(),
                  static_cast<int>(comparisons), progress);
  size_t number = 0;
  for (const Lineup& lineup : devices.lineups) {
    for (const Platform& platform : lineup) progress.say(describe(platform));
    const FileDescriptor lock = take_device(lineup.front(), progress);
    for (const CaseSpec& spec : specs[lineup.front().backend]) {
      judge.run(spec, lineup, fmt::format("[{}/{}] {}", ++number, total, spec.id(lineup.front().backend)),
                [&](const Case& finished) {
                  result.cases.push_back(finished);
                  saver.save(result);
                });
    }
  }

  result.complete = interrupt_signal() == 0;
  if (!result.complete) result.notes.push_back({Verdict::inconclusive, "The run was interrupted"});
  baseline.conclude(result);
  const std::string saved = saver.finish(result);
  if (number > 0) progress.say("");
  const int status = deliver(result, options);
  if (!saved.empty()) print_line(human_output(options), saved);
  return status;
}

}  // namespace trainsoak::cli
