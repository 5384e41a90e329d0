#include <algorithm>
#include <ranges>

#include "bench/base/units.hpp"
#include "bench/commands/common.hpp"
#include "bench/store/stacks/kept.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

// Results hold no paths, so the stacks of this machine are asked what they load.
std::optional<Platform> platform_of(const Case& accepted) {
  std::vector<Stack> stacks = find_stacks();
  stacks.emplace_back();
  std::ranges::stable_partition(stacks, [&](const Stack& stack) { return stack.label == accepted.stack.label; });
  for (const Stack& stack : stacks) {
    for (Platform& platform : survey_libraries(backend_of(accepted), stack).found) {
      if (std::ranges::includes(software_of(accepted.stack), software_of(platform.record))) return std::move(platform);
    }
  }
  return std::nullopt;
}

std::string keep(const Case& accepted) {
  const std::optional<Platform> platform = platform_of(accepted);
  if (!platform) return "Its worker and libraries are not on this machine, so later runs have only its times to go by";
  double size = 0;
  double added = 0;
  // cuDNN loads most of its parts only when it needs them, from the folder of the first.
  std::set<fs::path> folders = platform->folders;
  for (const fs::path& file : std::views::values(platform->stack.files)) folders.insert(file.parent_path());
  for (const auto& [name, id] : software_of(accepted.stack)) {
    const auto folder = std::ranges::find_if(folders, [&](const fs::path& each) { return fs::exists(each / name); });
    const fs::path file = platform->stack.files.contains(name) ? platform->stack.files.at(name)
                                                               : (folder == folders.end() ? "" : *folder / name);
    added += static_cast<double>(keep_file(file, id));
    size += static_cast<double>(fs::file_size(file));
  }
  return std::format("Kept its worker and libraries in the cache, to take turns with: {}, taking {} of new space",
                     format_bytes(size), format_bytes(added));
}

}  // namespace

void keep_software(const std::vector<Case>& accepted, const StoreChoice& store, Progress& progress) {
  std::set<std::map<std::string, std::string>> tried;
  try {
    // First, so that another accept does not drop what this one is keeping.
    prune_kept(store.folder);
    for (const Case& each : accepted) {
      if (each.step_ms && !is_foreign(each) && !find_kept(each.stack) && tried.insert(software_of(each.stack)).second)
        progress.tell(keep(each));
    }
  } catch (const std::system_error& error) {
    progress.tell(std::format(
        "Its worker and libraries could not be kept ({}), so later runs have only its times to go by", error.what()));
  }
}

}  // namespace trainsoak
