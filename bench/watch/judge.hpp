#pragma once

#include "bench/watch/observer.hpp"
#include "bench/watch/steps.hpp"
#include "bench/watch/watch.hpp"

namespace trainsoak {

// Adds the series, the speed and the checks. `steps` is empty if the program gave none.
void judge_watched(const WatchSpec& spec, const Observer& observer, const StepLog& steps, bool has_ended,
                   Case& watched);

}  // namespace trainsoak
