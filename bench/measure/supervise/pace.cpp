#include <cmath>

#include "bench/measure/supervise/session.hpp"
#include "bench/measure/supervise/turns.hpp"
#include "bench/verdicts/statistics.hpp"
#include "kernels/cpu/kind.hpp"
#include "kernels/fused/control.hpp"

namespace trainsoak {

void note_machine_pace(Case& measured) {
  constexpr int kReadings = 25;
  const Platforms host = find_platforms(cpu::kKind, {});
  if (host.found.empty()) return;
  const Job job{
      R"({"batch": 64, "input": [256], "optimizer": {"type": "sgd"}, "layers": [{"type": "fc", "out": 256}]})", "pace",
      64};
  std::vector<double> controls;
  std::vector<double> exchanges;
  try {
    Case unused;
    Session session(job, host.found.front(), {}, unused);
    for (int i = 0; i < kReadings; ++i) {
      const Burst burst = session.burst(session.steps_for(0.003), true).burst;
      if (burst.control_ms) controls.push_back(*burst.control_ms);
      if (burst.exchange_ms) exchanges.push_back(*burst.exchange_ms);
    }
  } catch (const WorkerFailure&) {
    return;
  }
  const auto blend = [](std::optional<double>& kept, const std::vector<double>& times) {
    if (!times.empty()) kept = std::sqrt(median(times) * kept.value_or(median(times)));
  };
  blend(measured.control_ms, controls);
  blend(measured.exchange_ms, exchanges);
  measured.control_version = fused::kControlVersion;
}

}  // namespace trainsoak
