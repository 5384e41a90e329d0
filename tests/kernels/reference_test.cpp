#include "kernels/reference/reference.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/reference/verify.hpp"
#include "kernels/sampler.hpp"
#include "layers/input.hpp"
#include "layers/json_field.hpp"
#include "layers/single_layer.hpp"
#include "layers/synthetic.hpp"
#include "layers/trainer.hpp"
#include "tests/support/host_gpu.hpp"
#include "tests/support/layer_cases.hpp"

namespace trainsoak::testing {
namespace {

using reference::Machine;
using reference::Real;

void fill_with_wave(std::vector<Real>& values, double phase) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto index = static_cast<double>(i);
    values[i] = 0.5 * std::sin(phase + 0.7 * index + 0.01 * index * index);
  }
}

Machine machine_with_waves(const Model& model) {
  Machine machine{model.graph};
  int parameters = 0;
  for (const Initial& initial : model.initial) {
    std::ranges::fill(machine[initial.tensor], Real(initial.centre));
    if (model.graph.tensors[initial.tensor].role == Role::parameter)
      fill_with_wave(machine[initial.tensor], parameters++);
  }
  return machine;
}

// The step with a batch of waves in place of its own.
Step with_wave_batch(Step step, int number, const Model& model, Machine& machine) {
  const std::vector<TensorId> loaded = step.operations.front().outputs();
  fill_with_wave(machine[loaded.front()], 100 + number);
  for (int64_t i = 0; i < step.batch_size; ++i)
    machine[loaded.back()][i] = static_cast<double>((i + number) % model.labels.classes);
  step.operations.erase(step.operations.begin());
  return step;
}

TEST(Reference, GradientsMatchFiniteDifferences) {
  constexpr double kNudge = 1e-6;
  for (const LayerCase& layer_case : layer_cases()) {
    const Model model = layer_case.model();
    const Step& whole = model.graph.steps[0];
    Machine machine{model.graph};
    const auto write = [&](TensorId tensor, const std::vector<float>& values, int64_t first) {
      std::ranges::copy(values, machine[tensor].begin() + first);
    };
    write_initial_values(model, write);
    write_synthetic_set(model, write);
    Step gradients = whole;
    Step forward = whole;
    std::erase_if(gradients.operations, [](const Operation& operation) { return operation.as<Update>() != nullptr; });
    std::erase_if(forward.operations, [](const Operation& operation) { return operation.pass != Pass::forward; });
    const auto loss = [&] {
      machine.samples_seen = 0;
      return machine.run(forward);
    };
    machine.run(gradients);
    for (const Operation& operation : whole.operations) {
      const auto* const update = operation.as<Update>();
      for (uint64_t trial = 0; update != nullptr && trial < 3; ++trial) {
        const size_t index = random_bits(update->parameter, trial) % machine[update->parameter].size();
        double& value = machine[update->parameter][index].value;
        value += kNudge;
        const double above = loss();
        value -= 2 * kNudge;
        const double slope = (above - loss()) / (2 * kNudge);
        value += kNudge;
        EXPECT_NEAR(machine[update->gradient][index].value, slope, 1e-6 * (1 + std::abs(slope)))
            << layer_case.name << ": " << model.graph.tensor_title(update->parameter);
      }
    }
  }
}

TEST(Reference, MatchesPyTorch) {
  const std::vector<JsonField> cases =
      JsonField::parse(read_file(TRAINSOAK_SOURCE "/tests/data/golden.json", 1), "golden").at("cases").items();
  ASSERT_EQ(cases.size(), 3);
  for (const JsonField& golden : cases) {
    const Workload workload = parse_workload(golden.at("workload").text(), "golden");
    const Model model = build_model(workload, {{workload.batch}, {workload.batch, StepKind::infer}}, {}, 0);
    Machine machine = machine_with_waves(model);
    const std::vector<JsonField> losses = golden.at("losses").items();
    for (int step = 0; step < std::ssize(losses); ++step) {
      const Step& shape = model.graph.steps[step + 1 == std::ssize(losses) ? 1 : 0];
      EXPECT_NEAR(machine.run(with_wave_batch(shape, step, model, machine)), losses[step].number(), 1e-9);
    }
    const std::vector<JsonField> parameters = golden.at("last_elements").items();
    size_t number = 0;
    for (const Initial& initial : model.initial) {
      if (model.graph.tensors[initial.tensor].role != Role::parameter) continue;
      const std::vector<JsonField> expected = parameters.at(number++).items();
      const auto actual = std::span(machine[initial.tensor]).last(expected.size());
      for (size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(actual[i].value, expected[i].number(), 1e-9);
    }
    EXPECT_EQ(number, parameters.size());
  }
}

class Verify : public ::testing::TestWithParam<Precision> {
 protected:
  // What is found after the weight gradient of a layer has been spoiled.
  static std::string finding(const std::function<void(Program&, TensorId)>& spoil) {
    const Model model = build_single_layer({{32, 40, 24}}, 1);
    const auto backend = make_host_gpu();
    Trainer trainer(model, {.precision = GetParam(), .inspect = true}, *backend);
    trainer.start();
    const TensorId gradient = model.graph.steps[2].operations[0].outputs().front();
    const auto found =
        reference::verify_step(trainer.program(), 2, 1, [&] { spoil(trainer.program(), gradient); }).mismatches;
    return found.empty() ? "" : found.front().summary;
  }
};

TEST_P(Verify, CatchesAnErrorOfOnePercentInASample) {
  EXPECT_EQ(finding([](Program&, TensorId) {}), "");
  EXPECT_NE(finding([](Program& program, TensorId tensor) {
              std::vector<float> values = program.read(tensor);
              for (float& value : values) value *= 1.01F;
              program.write(tensor, values);
            }).find("weight gradient"),
            std::string::npos);
}

TEST_P(Verify, CatchesOneUnwrittenElementAndAStrayWrite) {
  EXPECT_NE(finding([](Program& program, TensorId tensor) { program.write(tensor, {NAN}, 777); }).find("element 777"),
            std::string::npos);
  EXPECT_NE(finding([](Program& program, TensorId tensor) { program.write(tensor, {0}, 960); }).find("past the end"),
            std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(All, Verify, ::testing::Values(Precision::fp32, Precision::bf16),
                         [](const auto& tested) { return name_of(tested.param); });

}  // namespace
}  // namespace trainsoak::testing
