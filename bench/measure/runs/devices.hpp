#pragma once

#include "bench/measure/progress.hpp"
#include "bench/measure/supervise/platform.hpp"
#include "bench/records/result.hpp"
#include "bench/verdicts/baseline.hpp"

namespace trainsoak {

struct DeviceChoice {
  std::vector<DeviceName> devices{};  // none means all there are
  std::vector<Stack> stacks{Stack()};
  std::optional<int> threads{};
  bool names_stacks = false;

  // As --stack takes it. The first replaces the default one.
  void add_stack(const std::string& argument);
};

// One device under each stack, the base first.
using StackSet = std::vector<Platform>;

struct Devices {
  std::vector<StackSet> stack_sets{};
  // Of the back ends for which every GPU of the machine was looked for.
  std::map<const BackendKind*, std::vector<PresentGpu>> all_gpus{};
};

// GPUs first. Whatever was asked for and cannot run leaves an inconclusive note in the result.
Devices find_devices(const DeviceChoice& choice, Result& result, Progress& progress);

// "cpu: AMD EPYC, 2 threads; onednn 3.13.4"
std::string describe(const Platform& platform);

// Holds a GPU, or the processors that this process may use, against other runs on this machine, for as long as the
// descriptor is open. Says so if it has to queue, and gives up if the run is interrupted.
FileDescriptor take_device(const Platform& platform, Progress& progress);

}  // namespace trainsoak
