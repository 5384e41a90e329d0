#pragma once

#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "trainsoak/abi.h"

namespace trainsoak {
inline namespace api {

struct SoakOptions {
  std::string name = "step";
  int64_t steps = 0;   // if above 0, in place of `seconds`
  double seconds = 2;  // stretches, up to tenfold, until there are samples enough to judge
};

struct Finding {
  std::string name;     // leak.heap, leak.rss, leak.device, leak.handles or decay
  std::string verdict;  // pass, fail, inconclusive or skipped
  std::string summary;
  double bytes_per_step;  // of a leak; else 0
};

struct Report {
  std::string verdict;  // pass, fail or inconclusive
  std::vector<Finding> checks;
  std::string json;  // a result, as `trainsoak compare`, `baseline accept` and `report` read it

  [[nodiscard]] bool passed() const { return verdict == "pass"; }

  // A line for each check.
  [[nodiscard]] std::string summary() const {
    std::string text;
    for (const Finding& check : checks) text += check.name + " (" + check.verdict + "): " + check.summary + "\n";
    return text;
  }
};

// Calls `step` again and again on this thread, and judges the whole process between calls. Whatever `step` throws ends
// the soak, and is thrown on.
template <class Step>
Report soak(Step&& step, const SoakOptions& options = {}) {
  struct Context {
    Step& step;
    Report report;
    std::exception_ptr thrown;
  } context{step, {}, nullptr};
  const trainsoak_soak request{
      options.name.c_str(),
      options.steps,
      options.seconds,
      &context,
      [](void* own) {
        try {
          static_cast<void>(static_cast<Context*>(own)->step());
          return 1;
        } catch (...) {
          static_cast<Context*>(own)->thrown = std::current_exception();
          return 0;
        }
      },
      [](void* own, const char* name, const char* verdict, const char* summary, double bytes_per_step) {
        static_cast<Context*>(own)->report.checks.push_back({name, verdict, summary, bytes_per_step});
      },
      [](void* own, const char* verdict, const char* json) {
        static_cast<Context*>(own)->report.verdict = verdict;
        static_cast<Context*>(own)->report.json = json;
      }};
  trainsoak_run_soak(&request);
  if (context.thrown) std::rethrow_exception(context.thrown);
  return std::move(context.report);
}

}  // namespace api
}  // namespace trainsoak
