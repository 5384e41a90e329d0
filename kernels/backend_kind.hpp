#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "kernels/backend.hpp"

namespace trainsoak {

// The program trainsoak-worker-NAME.
struct WorkerKind {
  std::string_view name;
  std::string_view title;
  std::string_view library{};  // that a stack must hold to be run by it, if it must hold any
};

// Libraries under test, by how their files' names begin.
struct LibraryKind {
  enum class Role : uint8_t {
    of_the_stack,  // one from outside it is refused
    replaceable,   // the worker's own serves where a stack has none
    helper,        // not under test, but it must be of the same release
  };

  std::string_view prefix;
  Role role = Role::of_the_stack;
};

// Where in a stack lie the files that name drivers, and the variable by which a worker is told.
struct DriverList {
  std::string_view folder;
  std::string_view pattern;
  std::string_view variable;
};

// What the rest of the program knows of a back end, whose libraries only its workers load.
struct BackendKind {
  enum class Place : uint8_t {
    host,  // one device, with no memory of its own
    gpu,
    other_gpu,  // unasked, it takes only the GPUs that are left, and having none is no news
  };

  std::string_view name;  // in --device, suites and results
  std::string_view title;
  Place place;
  std::initializer_list<WorkerKind> workers;  // the newest first
  std::string_view libraries_title;
  std::initializer_list<LibraryKind> libraries;
  std::optional<DriverList> drivers{};
  std::initializer_list<Precision> precisions;  // that some of its devices have
  bool replays_graphs = false;
  bool autotunes = false;
  double compiling_seconds = 0;  // that it may take on top, before a first step
  // What counts a worker's allocations on the device: as results name it, and as people do.
  std::string_view counter{};
  std::string_view counter_title{};
  bool has_nvml = false;  // for health, clocks, and the memory that the driver sees

  [[nodiscard]] bool is_host() const { return place == Place::host; }
  // Why none of its devices has this precision, if none has.
  [[nodiscard]] std::optional<std::string> never_has(Precision precision) const;
};

// In the order in which their devices run.
std::span<const BackendKind* const> backend_kinds();
// Null if there is none.
const BackendKind* find_backend(std::string_view name);
// Of a stored case. One from a later release is taken for a GPU of which nothing more is known.
const BackendKind& backend_named(std::string_view name);

// As in --device: "cpu", "cuda" or "cuda:1".
struct DeviceName {
  const BackendKind* backend;
  std::optional<int> ordinal{};

  [[nodiscard]] std::string text() const;
  bool operator==(const DeviceName&) const = default;
};

}  // namespace trainsoak
