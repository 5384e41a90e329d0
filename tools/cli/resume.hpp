#pragma once

#include "tools/cli/options.hpp"

namespace trainsoak::cli {

// The command line of a run, kept until it finishes. It holds paths, so it lies in the cache and not in the store.
void remember_command(const std::filesystem::path& result_file, const Options& options);
void forget_command(const std::filesystem::path& result_file);

// For --resume with nothing named: the options of the store's last unfinished run, in whose folder this process then
// is. Empty if there is no such run.
std::optional<Options> recall_command(const Options& options);

// This host's latest unfinished run of the same plan, with its file.
std::optional<std::pair<std::filesystem::path, Result>> find_unfinished(const Options& options,
                                                                        const std::string& plan);

}  // namespace trainsoak::cli
