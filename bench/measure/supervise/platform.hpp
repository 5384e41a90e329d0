#pragma once

#include <functional>
#include <set>

#include "bench/measure/supervise/worker_process.hpp"
#include "bench/store/stacks/stack.hpp"

namespace trainsoak {

// A device and a stack, and the worker that runs on them.
struct Platform {
  const BackendKind* backend = nullptr;
  std::string device{};  // cpu, cuda:0, or the name of a described GPU
  int ordinal = 0;
  std::optional<std::string> profile{};  // of a described GPU
  Stack stack{};
  Launcher launcher{};
  std::shared_ptr<LinkFolder> links{};
  DeviceDescription description{};
  std::map<std::string, std::string> lacking{};  // precisions, with the reason
  Hardware hardware{};
  StackRecord record{};
  std::set<std::filesystem::path> folders{};  // of its worker and libraries

  // Some devices have memory of their own, and yet run on the host's cores.
  [[nodiscard]] bool has_own_memory() const { return !backend->is_host(); }
  [[nodiscard]] bool is_gpu() const { return has_own_memory() && !description.threads; }
  [[nodiscard]] Request open_request() const { return {.ask = Ask::open, .count = ordinal, .text = profile}; }
};

// A library under test came from outside the stack, so nothing measured with it may be used.
struct ForeignLibrary : WorkerFailure {
  ForeignLibrary(const Stack& stack, const std::string& path);
};

// In a checkout, builds the worker that a stack needs if there is none.
void provide_worker(const BackendKind& backend, const Stack& stack);

// Checks what a worker has loaded, and adds it to the record.
void note_files(const Reply& reply, const Stack& stack, StackRecord& record);

struct Platforms {
  std::vector<Platform> found{};
  Absence absence{};                               // if none was found
  std::map<std::string, std::string> libraries{};  // known even with no device
  std::vector<std::string> broken{};               // what is wrong with a driver, or a GPU that is there
  std::vector<std::string> unfit{};                // why some devices, which are well, cannot be used
};

// Holds a GPU against other runs.
using TakeDevice = std::function<FileDescriptor(const Platform&)>;

struct Search {
  std::optional<int> ordinal{};
  std::optional<int> threads{};                               // of the CPU
  TakeDevice take{};                                          // called before an exclusive GPU is opened
  std::function<bool(const DeviceDescription&)> is_wanted{};  // else all are
  bool tries_listed_stacks = true;                            // for what the default one, or the system, lacks
};

// These start workers to find out.
Platforms find_platforms(const BackendKind& backend, const Stack& stack, const Search& search = {});
// The same device with the worker and libraries that were kept of `record`, if they are there and still start.
std::optional<Platform> with_kept_software(const Platform& present, const StackRecord& record);
// Only the versions, and whether there is a driver for them.
Platforms survey_libraries(const BackendKind& backend, const Stack& stack);
Platforms find_described_gpu(const Stack& stack, const std::string& name, const std::string& profile);

}  // namespace trainsoak
