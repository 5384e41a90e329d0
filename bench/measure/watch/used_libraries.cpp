#include "bench/measure/watch/used_libraries.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <ranges>

#include "bench/probes/process.hpp"
#include "bench/store/stacks/stack.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

// As it was started and with links left alone, since a virtual environment is known by where its link lies.
fs::path started_program(const std::string& proc) {
  fs::path word = read_small_file(proc + "cmdline").c_str();
  if (word.has_parent_path()) return fs::path(proc + "cwd") / word;
  const std::string variables = '\0' + read_small_file(proc + "environ");
  const size_t at = variables.find(std::string_view("\0PATH=", 6));
  for (const auto folder :
       std::views::split(std::string_view(at == std::string::npos ? "" : &variables[at + 6]), ':')) {
    fs::path program = fs::path(proc + "cwd") / std::string_view(folder) / word;
    if (access(program.c_str(), X_OK) == 0) return program;
  }
  return word;
}

}  // namespace

void UsedLibraries::look_at(std::span<const pid_t> processes, double seconds) {
  if (seconds < next_seconds_) return;
  next_seconds_ = 1.2 * seconds;
  for (const pid_t process : processes) {
    const std::string proc = std::format("/proc/{}/", process);
    if (const fs::path program = started_program(proc); program.filename().string().starts_with("python")) {
      std::error_code gone;
      for (const fs::path& folder : matching(program.parent_path(), "../lib/python3*/site-packages"))
        package_folders_.insert(fs::canonical(folder, gone));
    }
    const std::string maps = read_small_file(proc + "maps");
    for (const auto part : std::views::split(maps, '\n')) {
      const std::string_view line(part);
      if (!line.contains(" r-xp ") || !line.contains('/')) continue;
      const std::string_view path = line.substr(line.find('/'));
      const size_t packages = path.rfind("-packages/");
      packages == std::string::npos ? files_.emplace(path) : package_folders_.emplace(path.substr(0, packages + 9));
    }
  }
}

void UsedLibraries::fill(StackRecord& record) const {
  for (const fs::path& file : files_) {
    const std::string name = file.filename();
    const size_t ending = name.find(".so");
    if (!name.starts_with("lib") || ending == std::string::npos) continue;
    record.libraries[name.substr(0, ending)] = name.substr(std::min(ending + 4, name.size()));
    record.files[name.substr(0, ending)] = stand_in_id(file);
  }
  for (const fs::path& folder : package_folders_) {
    for (const fs::path& package : matching(folder, "*-*.dist-info")) {
      const std::string stem = package.stem();
      record.libraries[boost::algorithm::to_lower_copy(stem.substr(0, stem.find('-')))] =
          stem.substr(stem.find('-') + 1);
    }
  }
}

}  // namespace trainsoak
