#pragma once

#include <filesystem>
#include <set>
#include <span>

#include "bench/records/result.hpp"

namespace trainsoak {

// The shared libraries that a program loads, and the packages of its Python environment.
class UsedLibraries {
 public:
  // Ever more seldom, since most are loaded early.
  void look_at(std::span<const pid_t> processes, double seconds);
  // Versions go to `libraries`, and what tells two builds of a file apart to `files`.
  void fill(StackRecord& record) const;

 private:
  std::set<std::filesystem::path> files_;
  std::set<std::filesystem::path> package_folders_;
  double next_seconds_ = 0;
};

}  // namespace trainsoak
