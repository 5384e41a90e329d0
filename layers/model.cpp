#include "layers/model.hpp"

#include <algorithm>

#include "layers/backward.hpp"
#include "layers/forward.hpp"
#include "layers/input.hpp"

namespace trainsoak {

namespace {

Shape first_input(const Workload& workload, const StepShape& step) {
  Shape shape = sample_shape(workload.inputs.front(), step.quarters);
  shape.push_back(step.batch);
  return shape;
}

}  // namespace

Shape sample_shape(const Input& input, int quarters) {
  Shape shape = input.shape;
  for (int64_t& size : std::span(shape).subspan(input.is_image ? 1 : shape.size()))
    size = divide_up(size * quarters, 4);
  return shape;
}

Model build_model(const Workload& workload, const std::vector<StepShape>& shapes, DataCounts data, uint64_t seed) {
  Model model;
  model.graph.optimizer = workload.optimizer;
  model.inputs = workload.inputs;
  model.seed = seed;
  ForwardBuilder forward(workload, data, model);
  BackwardBuilder backward(model.graph);
  for (const StepShape& shape : shapes) {
    Step step = forward.build(shape);
    if (step.trains) backward.append_to(step);
    model.graph.steps.push_back(std::move(step));
  }
  return model;
}

std::vector<StepShape> rotating_shapes(const Workload& workload, bool may_resize) {
  std::vector<StepShape> shapes{{workload.batch}};
  std::vector<Shape> inputs{first_input(workload, shapes.front())};
  const auto add_if_it_fits = [&](const StepShape& shape) {
    if (std::ranges::contains(inputs, first_input(workload, shape))) return;
    try {
      build_model(workload, {shapes.front(), shape}, {}, 0);
    } catch (const InputError&) {
      return;
    }
    shapes.push_back(shape);
    inputs.push_back(first_input(workload, shape));
  };
  add_if_it_fits({divide_up(workload.batch * 3, 4)});
  add_if_it_fits({divide_up(workload.batch, 2)});
  add_if_it_fits({workload.batch / 4 | 1});  // short and odd, as the end of an epoch leaves it
  for (int quarters = 3; may_resize && quarters >= 2; --quarters)
    add_if_it_fits({workload.batch, StepKind::train, quarters});
  return shapes;
}

}  // namespace trainsoak
