#include "library/call_soak.hpp"
#include "library/heap.hpp"
#include "trainsoak/abi.h"

void trainsoak_run_soak(const trainsoak_soak* soak) {
  using namespace trainsoak;
  const bool counts_heap = trainsoak_start_counting() != 0;
  set_own_work(true);
  const auto read_heap = [&](Point& point, Tracing& /*tracing*/) {
    if (counts_heap) kHeapGauge.set(point, counted_heap_bytes());
  };
  std::optional<Result> result;
  if (CallSoak calls({soak->name, soak->step, soak->context, read_heap, counts_heap}, soak->steps);
      calls.run_for(soak->seconds))
    result = calls.result();
  trainsoak_stop_counting();
  set_own_work(false);
  if (!result) return;
  for (const Check& check : result->cases.front().checks) {
    soak->take_check(soak->context, check.name.c_str(), name_of(check.verdict).c_str(), check.summary.c_str(),
                     check.bytes_per_step.value_or(0));
  }
  soak->take_result(soak->context, name_of(result->verdict).c_str(), to_json(*result).c_str());
}
