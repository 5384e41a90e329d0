#pragma once

#include "bench/records/protocol.hpp"
#include "kernels/backend_kind.hpp"

namespace trainsoak {

struct Limits {
  double watchdog_seconds = 30;
  std::optional<double> timeout_seconds{};
  std::optional<int64_t> memory_bytes{};
};

// What to run, on any device of one kind.
struct CaseSpec {
  std::string name{};
  std::string content{};
  Job job{};
  std::optional<std::string> purpose{};  // "verify" or "plan", in place of a scenario
  std::optional<int64_t> steps{};
  double seconds = 0;
  bool may_run_on = false;  // a default length stretches until there are samples enough to judge
  bool was_named = false;   // by the user, not by a suite
  std::optional<std::string> data_hash{};
  std::optional<std::string> injected{};
  bool hashes_state = false;  // so that its bits can be held against another device's
  std::optional<double> timeout_seconds{};
  std::optional<int64_t> memory_bytes{};
  std::optional<Tolerances> tolerances{};

  // The command line's limits go before the suite's.
  [[nodiscard]] Limits limits_under(const Limits& given) const {
    return {given.watchdog_seconds, given.timeout_seconds ? given.timeout_seconds : timeout_seconds,
            given.memory_bytes ? given.memory_bytes : memory_bytes};
  }

  [[nodiscard]] std::string id(const BackendKind& backend) const {
    const bool is_direct = backend.replays_graphs && !purpose && !job.replay_graph;
    return name + "/" + std::string(backend.name) + "/" + name_of(job.precision) + "/" +
           purpose.value_or(name_of(job.scenario)) + (is_direct ? "/direct" : "") +
           (backend.autotunes && job.autotune ? "/autotune" : "");
  }
};

}  // namespace trainsoak
