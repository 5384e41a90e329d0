#include "bench/store/stacks/stack.hpp"

#include <glob.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>
#include <ranges>

#include "kernels/text.hpp"

namespace trainsoak {

namespace fs = std::filesystem;

std::vector<fs::path> matching(const fs::path& folder, const std::string& pattern) {
  std::string literal = folder;
  for (const std::string special : {"\\", "*", "?", "[", "{", "}"})
    boost::algorithm::replace_all(literal, special, "\\" + special);
  glob_t found{};
  glob((literal + "/" + pattern).c_str(), GLOB_BRACE, nullptr, &found);
  std::vector<fs::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

namespace {

std::optional<LibraryKind::Role> role_in(const BackendKind& backend, const std::string& file_name) {
  for (const LibraryKind& library : backend.libraries) {
    if (file_name.starts_with(library.prefix)) return library.role;
  }
  return std::nullopt;
}

std::optional<LibraryKind::Role> role_of(const std::string& file_name) {
  for (const BackendKind* backend : backend_kinds()) {
    if (const auto role = role_in(*backend, file_name)) return role;
  }
  return std::nullopt;
}

void add_drivers(const fs::path& folder, Stack& stack) {
  for (const BackendKind* backend : backend_kinds()) {
    if (!backend->drivers) continue;
    const auto& [place, pattern, variable] = *backend->drivers;
    for (const fs::path& file : matching(folder, std::format("{{{},.}}/{}", place, pattern)))
      stack.environment.try_emplace(std::string(variable), fs::canonical(file.parent_path()));
  }
}

}  // namespace

bool is_under_test(const std::string& file_name) { return role_of(file_name) && !is_helper(file_name); }

bool is_helper(const std::string& file_name) { return role_of(file_name) == LibraryKind::Role::helper; }

bool Stack::suits(const WorkerKind& worker) const {
  return is_default() || worker.library.empty() || files.contains(std::string(worker.library));
}

bool Stack::holds(const BackendKind& backend) const {
  const auto has_library = [&](const WorkerKind& worker) { return files.contains(std::string(worker.library)); };
  const auto replaces = [&](const std::string& name) {
    return role_in(backend, name) == LibraryKind::Role::replaceable;
  };
  return std::ranges::any_of(backend.workers, has_library) || std::ranges::any_of(std::views::keys(files), replaces) ||
         (backend.drivers && environment.contains(std::string(backend.drivers->variable)));
}

bool Stack::holds_any() const {
  return std::ranges::any_of(backend_kinds(), [&](const BackendKind* backend) { return holds(*backend); });
}

Stack scan_stack(const std::string& location, const std::string& label) {
  std::vector<std::string_view> prefixes;
  for (const BackendKind* backend : backend_kinds())
    prefixes.append_range(std::views::transform(backend->libraries, &LibraryKind::prefix));
  // Wheels come first: in a conda environment that has both, they are what PyTorch loads.
  const std::string pattern =
      "{lib/python3*/{site,dist}-packages/nvidia/*/lib,nvidia/*/lib,.,lib,lib64,lib/x86_64-linux-gnu,"
      "targets/x86_64-linux/lib,extras/CUPTI/lib64,{cu*,nvjitlink}/lib}/{" +
      join(prefixes, ",") + "}*";
  Stack stack{.label = label};
  for (const auto part : std::views::split(location, ':')) {
    const fs::path folder = fs::weakly_canonical(fs::absolute(std::string(part.begin(), part.end())));
    const char* const home = std::getenv("HOME");
    // Results are published, and a home folder bears its user's name.
    if (stack.label.empty())
      stack.label = home != nullptr && folder == fs::weakly_canonical(home) ? "home" : folder.filename().string();
    stack.location += (stack.location.empty() ? "" : ":") + folder.string();
    add_drivers(folder, stack);
    for (const fs::path& file : matching(folder, pattern)) {
      const std::string name = file.filename();
      if (!name.contains(".so.") || !fs::is_regular_file(file)) continue;
      stack.files.try_emplace(name, fs::canonical(file));
      // A copied library may lack the link that bears its soname.
      stack.files.try_emplace(name.substr(0, name.find('.', name.find(".so.") + 4)), fs::canonical(file));
    }
  }
  return stack;
}

std::optional<std::string> foreign_library(const Stack& stack, const std::vector<LoadedFile>& loaded) {
  fs::path cudnn_folder;
  for (const LoadedFile& file : loaded) {
    const fs::path path = file.path;
    if (!is_under_test(path.filename())) continue;
    const std::string name = path.filename();
    const auto is_alike = [&](const std::string& own) { return own.starts_with(name.substr(0, name.find('.') + 1)); };
    if (role_of(name) == LibraryKind::Role::replaceable &&
        std::ranges::none_of(std::views::keys(stack.files), is_alike))
      continue;
    const auto is_it = [&](const auto& entry) { return entry.second == path; };
    if (!stack.is_default() && std::ranges::none_of(stack.files, is_it)) return file.path;
    // cuDNN finds its parts by name, and will mix versions without a word.
    if (!stack.is_default() || !name.starts_with("libcudnn")) continue;
    if (cudnn_folder.empty()) cudnn_folder = path.parent_path();
    if (cudnn_folder != path.parent_path()) return file.path;
  }
  return std::nullopt;
}

LinkFolder::LinkFolder(const Stack& stack) {
  std::string name = fs::temp_directory_path() / "trainsoak-stack-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), "cannot make " + name);
  path_ = fs::absolute(name);
  for (const auto& [link, target] : stack.files) fs::create_symlink(target, path_ / link);
}

LinkFolder::~LinkFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace trainsoak
