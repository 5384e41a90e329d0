#include "layers/model.hpp"

#include <algorithm>

#include "layers/backward.hpp"
#include "layers/forward.hpp"
#include "layers/input.hpp"

namespace trainsoak {

Model build_model(const Workload& workload, const std::vector<StepShape>& shapes, DataCounts data, uint64_t seed) {
  Model model;
  model.graph.optimizer = workload.optimizer;
  model.channels = workload.input.front();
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
  std::vector<StepShape> shapes{{workload.batch, workload.input}};
  const auto add_if_it_fits = [&](const StepShape& shape) {
    const auto is_same = [&](const StepShape& other) {
      return other.batch == shape.batch && other.input == shape.input;
    };
    if (std::ranges::any_of(shapes, is_same)) return;
    try {
      build_model(workload, {shapes.front(), shape}, {}, 0);
    } catch (const InputError&) {
      return;
    }
    shapes.push_back(shape);
  };
  add_if_it_fits({divide_up(workload.batch * 3, 4), workload.input});
  add_if_it_fits({divide_up(workload.batch, 2), workload.input});
  add_if_it_fits({workload.batch / 4 | 1, workload.input});  // short and odd, as the end of an epoch leaves it
  for (int quarters = 3; may_resize && quarters >= 2; --quarters) {
    StepShape smaller = shapes.front();
    for (int64_t& size : std::span(smaller.input).subspan(1)) size = divide_up(size * quarters, 4);
    add_if_it_fits(smaller);
  }
  return shapes;
}

}  // namespace trainsoak
