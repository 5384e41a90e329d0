#include "bench/store/files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "bench/base/file_descriptor.hpp"
#include "bench/base/units.hpp"
#include "kernels/text.hpp"
#include "layers/input.hpp"
#include "layers/json_field.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

std::string random_suffix() { return std::format("{:08x}", std::random_device()()); }

// A pipe or a device must be written to, not replaced.
bool is_special(const fs::path& path) { return fs::exists(path) && !fs::is_regular_file(path); }

}  // namespace

void write_atomically(const fs::path& path, const std::string& content) {
  const auto failure = [&] {
    return std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  };
  if (is_special(path)) {
    if (!write_all(FileDescriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)).get(), content)) throw failure();
    return;
  }
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  fs::create_directories(target.parent_path());
  const fs::path temporary = target.parent_path() / std::format(".{}.tmp", random_suffix());
  const FileDescriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (write_all(file.get(), content) && fsync(file.get()) == 0 && rename(temporary.c_str(), target.c_str()) == 0) {
    fsync(FileDescriptor(open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
    return;
  }
  const int error = errno;
  unlink(temporary.c_str());
  errno = error;
  throw failure();
}

void write_output(const std::string& file, const std::string& content) {
  if (file != "-") return write_atomically(file, content);
  if (!write_all(STDOUT_FILENO, content))
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void require_writable(const fs::path& path) {
  if (fs::is_directory(path)) throw InputError(path.string() + ": is a folder; name a file");
  fs::path place = is_special(path) ? path : fs::absolute(path).parent_path();
  while (!fs::exists(place)) place = place.parent_path();
  if (place != path && !fs::is_directory(place))
    throw InputError(place.string() + ": is a file, and a folder is needed there");
  if (access(place.c_str(), W_OK) != 0)
    throw InputError("{}: cannot be written to ({}); choose another place", place.string(), std::strerror(errno));
}

Result load_result(const fs::path& path) {
  return read_result(JsonField::parse(read_file(path, kLargestResultMebibytes), path));
}

Result publishable(Result result) {
  if (result.conclusion) result.conclusion = without_paths(*result.conclusion);
  for (Note& note : result.notes) note.summary = without_paths(note.summary);
  for (Case& each : result.cases) {
    if (each.reason) each.reason = without_paths(*each.reason);
    for (Check& check : each.checks) check.summary = without_paths(check.summary);
  }
  return result;
}

std::string publishable_json(const Result& result) { return to_json(publishable(result)); }

std::string unique_file_name(const std::string& utc_time) {
  std::string time = utc_time;
  std::erase(time, ':');
  return std::format("{}-{}.json", time, random_suffix());
}

std::vector<fs::path> result_files(const fs::path& folder) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".json" && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  std::ranges::sort(files, std::greater());
  return files;
}

}  // namespace trainsoak
