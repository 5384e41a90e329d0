#pragma once

#include <list>

#include "bench/reports/markup.hpp"
#include "bench/store/store.hpp"
#include "bench/verdicts/baseline.hpp"
#include "bench/verdicts/history.hpp"

namespace trainsoak {

struct ReportedCase {
  const Case* now;
  const Case* base;     // of the baseline or of the first stack; may be null
  std::string row{};    // its id, and its place if there are several
  std::string title{};  // and its stack, if there are several
};

// Something to look at. `subject` is the case that it is about, if any.
struct Concern {
  Verdict verdict = Verdict::skipped;
  const ReportedCase* subject = nullptr;
  std::string text{};
  std::optional<std::string> command{};
};

struct ReportSources {
  std::vector<StoredRun> runs{};    // skimmed, oldest first: the history
  std::vector<StoredRun> latest{};  // whole, oldest first: what the verdict is about
  std::optional<double> since{};
  std::vector<SetAside> set_aside{};
  std::vector<std::string> troubles{};
  // Gives the baseline that a result names.
  std::function<Baseline(const Result&)> load_baseline{};
  std::optional<double> today{};  // where the report is about the present
};

// All that any format says, worked out once.
struct Report {
  explicit Report(ReportSources given);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;
  ~Report() = default;

  ReportSources sources;
  std::list<Baseline> baselines;
  std::vector<ReportedCase> cases;
  std::vector<std::string> stacks;
  std::vector<Track> tracks;
  std::vector<Change> changes;
  std::vector<Concern> concerns;  // the worst first
  Verdict verdict = Verdict::inconclusive;
  std::string headline;  // "18 passed, 1 failed"
  std::string period;
  std::optional<std::string> conclusion;
  std::vector<std::string> gaps;  // a line for the store, and one for each host that missed a night of its own
};

// In the format html, markdown, junit or csv.
std::string render(const std::string& format, const Report& report);
std::string html_report(const Report& report);
std::string markdown_report(const Report& report);
std::string junit_report(const Report& report);
std::string csv_report(const Report& report);

// "+3.1% (+1.0 to +5.2)", or "+3.1% (could see 15%)". Empty if the case has no such comparison.
std::string change_with_bounds(const Case& judged, const char* check_name);

// One case's checks, charts and layers. `tracks` are its history.
Markup case_details(const ReportedCase& reported, const std::vector<const Track*>& tracks);

// Of two commands, whose records list only the libraries that differ.
std::string conclusion_on(const Case& base, const Case& now);

// Empty for a check that has no stacks.
Markup flame_graph(const Check& leak);

Markup verdict_badge(Verdict verdict);

}  // namespace trainsoak
