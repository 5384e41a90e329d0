#pragma once

#include <filesystem>

#include "bench/records/result.hpp"

namespace trainsoak {

constexpr int64_t kLargestResultMebibytes = 512;

// Readers see the old content or the new, whatever happens. Throws std::system_error.
void write_atomically(const std::filesystem::path& path, const std::string& content);
// Throws InputError now if writing would fail later for want of a folder or of permission.
void require_writable(const std::filesystem::path& path);

Result load_result(const std::filesystem::path& path);
// With nothing in it that says where anything lies on this machine.
Result publishable(Result result);
std::string publishable_json(const Result& result);

// A name that sorts by time and that no other host or process will choose.
std::string unique_file_name(const std::string& utc_time);
// Newest first. Empty if there is no such folder.
std::vector<std::filesystem::path> result_files(const std::filesystem::path& folder);

}  // namespace trainsoak
