#include "bench/store/store.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/store/files.hpp"
#include "bench/verdicts/comparison.hpp"
#include "layers/input.hpp"

namespace trainsoak {

namespace fs = std::filesystem;

fs::path Store::new_run_path(const Result& result) const { return folder_ / "runs" / unique_file_name(result.started); }

std::vector<Case> Store::recent_cases() const {
  constexpr size_t kRuns = 20;
  std::vector<fs::path> files = result_files(folder_ / "runs");
  files.resize(std::min(files.size(), kRuns));
  std::vector<Case> cases;
  for (const fs::path& file : files) {
    try {
      for (Case& each : load_result(file).cases) {
        each.series = {};
        each.layers = {};
        cases.push_back(std::move(each));
      }
    } catch (const InputError&) {
      continue;  // history only narrows a margin
    }
  }
  return cases;
}

fs::path Store::baseline_folder(const std::string& name) const {
  const auto is_fit = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter > 0x7F ||
           std::string_view("._-+ ").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (name.empty() || name.size() > 100 || name.starts_with('.') || !std::ranges::all_of(name, is_fit)) {
    throw InputError(
        fmt::format("{:?} cannot name a baseline; use up to 100 letters, digits and . _ - +, with no dot first", name));
  }
  return folder_ / "baselines" / name;
}

std::vector<std::string> Store::baseline_names() const {
  std::vector<std::string> names;
  if (!fs::is_directory(folder_ / "baselines")) return names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / "baselines")) {
    if (!result_files(entry.path()).empty()) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::pair<fs::path, Result>> Store::current_files(const std::string& name) const {
  std::vector<std::pair<fs::path, Result>> files;
  std::multimap<std::string, std::pair<Settings, Hardware>> covered;
  for (const fs::path& file : result_files(baseline_folder(name))) {
    Result result = load_result(file);
    std::erase_if(result.cases, [&](const Case& older) {
      const auto [first, last] = covered.equal_range(older.id);
      return std::any_of(first, last, [&](const auto& newer) {
        return newer.second.first == older.settings && same_hardware(newer.second.second, older.hardware);
      });
    });
    for (const Case& each : result.cases) covered.insert({each.id, {each.settings, each.hardware}});
    files.emplace_back(file, std::move(result));
  }
  return files;
}

std::vector<Result> Store::baseline(const std::string& name) const {
  std::vector<Result> results;
  for (auto& [file, result] : current_files(name)) {
    if (!result.cases.empty()) results.push_back(std::move(result));
  }
  return results;
}

size_t Store::replaced_baselines(const std::string& name) const {
  return result_files(baseline_folder(name) / "history").size();
}

Store::Acceptance Store::accept(Result result, const std::string& name, const std::optional<std::string>& stack) const {
  const fs::path folder = baseline_folder(name);
  const std::string label = stack.value_or(result.cases.empty() ? "" : result.cases.front().stack.label);
  Acceptance acceptance;
  std::erase_if(result.cases, [&](const Case& candidate) {
    const std::optional<std::string> reason =
        candidate.stack.label == label
            ? unfit_as_baseline(candidate)
            : fmt::format("it ran on the stack {0}; to take those, add --stack {0}", candidate.stack.label);
    (reason ? acceptance.refused : acceptance.taken).push_back(candidate.id + (reason ? ": " + *reason : ""));
    return reason.has_value();
  });
  if (result.cases.empty()) return acceptance;

  for (Case& each : result.cases)
    std::erase_if(each.checks, [](const Check& check) { return is_comparison(check.name); });
  result.baseline = name;
  result.accepted = utc_now();
  result.complete = true;
  result.notes.clear();
  settle(result);
  write_atomically(folder / unique_file_name(*result.accepted), publishable_json(result));
  for (const auto& [file, kept] : current_files(name)) {
    if (!kept.cases.empty()) continue;
    fs::create_directories(folder / "history");
    fs::rename(file, folder / "history" / file.filename());
  }
  return acceptance;
}

}  // namespace trainsoak
