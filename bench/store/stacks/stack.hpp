#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "bench/records/protocol.hpp"
#include "kernels/backend_kind.hpp"

namespace trainsoak {

// The libraries under test that a worker is to load. The default stack has no files, and leaves it to the loader.
struct Stack {
  std::string label = kDefaultStack;
  std::string location{};                                // folders, with colons between them
  std::map<std::string, std::filesystem::path> files{};  // by the names that the loader may ask for
  std::map<std::string, std::string> environment{};      // which points a worker to its drivers

  [[nodiscard]] bool is_default() const { return location.empty(); }
  [[nodiscard]] bool suits(const WorkerKind& worker) const;
  // Whether it holds anything that this back end could be tested with.
  [[nodiscard]] bool holds(const BackendKind& backend) const;
  [[nodiscard]] bool holds_any() const;
};

bool is_under_test(const std::string& file_name);
// It must be of the same release as those under test.
bool is_helper(const std::string& file_name);

// Looks where conda, pip's wheels and toolkits keep libraries. Earlier folders win.
Stack scan_stack(const std::string& location, const std::string& label = {});

// The first library under test that does not belong to the stack.
std::optional<std::string> foreign_library(const Stack& stack, const std::vector<LoadedFile>& loaded);

// A temporary folder of links to a stack's libraries under test. The stack's own folder would also bring its OpenMP
// and C++ runtimes, which change the speed.
class LinkFolder {
 public:
  explicit LinkFolder(const Stack& stack);
  LinkFolder(const LinkFolder&) = delete;
  LinkFolder& operator=(const LinkFolder&) = delete;
  ~LinkFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// For what belongs to this machine and not in a store.
std::filesystem::path cache_folder();

// Those installed by `stacks add`, those used before, and conda and Python environments and toolkits in the usual
// places.
std::vector<Stack> find_stacks();

// Two stacks with one label could not be told apart in a result.
void add_with_own_label(Stack stack, std::vector<Stack>& stacks);

// From a value of --stack: [LABEL=]PATH, or a listed name. A path is remembered under its label.
Stack resolve_stack(const std::string& argument);

// From conda-forge. `wishes` are like cuda=12.9, cudnn=9.10, onednn=3.11 and pocl=7.1.
Stack install_stack(const std::vector<std::string>& wishes);

// What a glob pattern, which may have braces, finds under a folder.
std::vector<std::filesystem::path> matching(const std::filesystem::path& folder, const std::string& pattern);

}  // namespace trainsoak
