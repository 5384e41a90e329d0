#pragma once

#include "bench/verdicts/baseline.hpp"
#include "tools/cli/options.hpp"

namespace trainsoak::cli {

// The reports on a run that has just been saved as `path`. Gives what to tell the user, and notes in the result any
// report that was asked for and could not be written.
std::vector<std::string> write_run_reports(Result& result, const std::filesystem::path& path, const Baseline& baseline,
                                           const Options& options);

}  // namespace trainsoak::cli
