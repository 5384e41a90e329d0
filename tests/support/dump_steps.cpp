// Writes what tests/data/make_losses.py needs to repeat our steps in PyTorch: for each layer case and each workload
// file that is named, a line of JSON, and then as floats the first values of its tensors and the batches of ten steps.
#include <algorithm>
#include <iostream>

#include "kernels/reference/reference.hpp"
#include "layers/input.hpp"
#include "layers/synthetic.hpp"
#include "tests/support/layer_cases.hpp"

int main(int count, char** words) {
  using namespace trainsoak;
  std::vector<Workload> workloads;
  for (const testing::LayerCase& each : testing::layer_cases()) workloads.push_back(each.workload());
  for (const char* file : std::span(words, count).subspan(1))
    workloads.push_back(parse_workload(read_file(file, 1), file));
  for (const Workload& workload : workloads) {
    std::string line = workload.text;
    std::erase(line, '\n');
    std::cout << line << '\n';
    const Model model = build_model(workload, {{workload.batch}}, {}, testing::kSeedOfCases);
    reference::Machine machine{model.graph};
    const auto write = [&](TensorId tensor, const std::vector<float>& values, int64_t first) {
      std::ranges::copy(values, machine[tensor].begin() + first);
    };
    write_initial_values(model, write);
    write_synthetic_set(model, write);
    const auto dump = [&](TensorId tensor) {
      for (const reference::Real element : machine[tensor]) {
        const auto value = static_cast<float>(element.value);
        std::cout.write(reinterpret_cast<const char*>(&value), sizeof value);
      }
    };
    for (const Initial& initial : model.initial) dump(initial.tensor);
    for (int step = 0; step < 10; ++step, machine.samples_seen += workload.batch) {
      for (const Operation& load : model.graph.steps.front().operations) {
        if (load.layer > 0) break;
        load.reference(machine);
        std::ranges::for_each(load.outputs(), dump);
      }
    }
  }
}
