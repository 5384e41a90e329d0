#include "bench/worker/soak.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <ranges>

#include "bench/base/clock.hpp"
#include "bench/base/hash.hpp"
#include "bench/base/units.hpp"
#include "bench/probes/host.hpp"
#include "kernels/errors.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

CompileOptions options_for(const Job& job) {
  return {.precision = job.precision,
          .replay_graph = job.replay_graph,
          .autotune = job.autotune,
          .deterministic = job.scenario == Scenario::refit};
}

void require_room(const Trainer& trainer, Backend& backend) {
  const int64_t free = backend.describe().free_bytes.value_or(available_memory());
  if (trainer.planned_bytes() <= free) return;
  throw OutOfMemory(std::format("its plan needs {} and {} is free, so nothing was allocated; lower --batch",
                                format_bytes(static_cast<double>(trainer.planned_bytes())),
                                format_bytes(static_cast<double>(free))));
}

Soak::Soak(const Job& job, Backend& backend)
    : job_(job), backend_(backend), faults_(job.faults, backend), workload_(workload_of(job)) {
  if (job.data) dataset_ = read_idx_folder(*job.data, workload_);
  std::vector<StepShape> shapes{{workload_.batch, job.scenario == Scenario::infer ? StepKind::infer : StepKind::train}};
  if (job.scenario == Scenario::reshape) shapes = rotating_shapes(workload_, !dataset_);
  rotation_ = static_cast<int>(shapes.size());
  if (dataset_) shapes.push_back({workload_.batch, StepKind::test});
  model_ = build_model(workload_, shapes, dataset_ ? dataset_->counts() : DataCounts(), job.seed);
  for (TensorId id = 0; id < std::ssize(model_.graph.tensors); ++id) {
    const Tensor& tensor = model_.graph.tensors[id];
    if (tensor.persists() && tensor.layer > 0) state_tensors_.push_back(id);
  }
  // Moments first: they show a wrong gradient in the layer that made it. Last layer first, as gradients flow.
  std::ranges::stable_sort(state_tensors_, {}, [&](TensorId id) {
    return std::pair(model_.graph.tensors[id].role != Role::moment, -model_.graph.tensors[id].layer);
  });
  build();
}

void Soak::build() {
  trainer_.emplace(model_, options_for(job_), backend_);
  faults_.before_start(*trainer_);
  started_ = false;
}

Program& Soak::program() {
  if (!trainer_) build();
  if (!std::exchange(started_, true)) {
    require_room(*trainer_, backend_);
    trainer_->start(dataset_ ? &*dataset_ : nullptr);
  }
  return trainer_->program();
}

Compiled Soak::compiled() {
  const bool has_cycles = job_.scenario == Scenario::refit || job_.scenario == Scenario::threads;
  Compiled compiled{
      trainer_->planned_bytes(), has_cycles ? kCycleSteps : rotation_, {}, describe_layers(trainer_->program())};
  for (const TensorId id : state_tensors_) compiled.state_tensors.push_back(model_.graph.tensor_title(id));
  for (const LaunchInfo& launch : trainer_->program().launches(0)) {
    ++compiled.launches;
    compiled.touched_bytes += launch.tensor_bytes;
  }
  return compiled;
}

Burst Soak::run_burst(int steps, bool with_control) {
  Burst burst;
  recorded_ = 0;
  const auto run = [&] {
    run_steps(steps, burst);
    if (with_control) time_control(burst);
  };
  if (job_.scenario == Scenario::refit) {
    run_cycle(steps, with_control, burst);
  } else if (job_.scenario == Scenario::threads) {
    std::async(std::launch::async, [&] {
      run();
      faults_.leak();
    }).get();
  } else {
    run();
    for (int step = 0; step < steps; ++step) faults_.leak();
  }
  note_losses(std::span(records_).first(recorded_), burst);
  return burst;
}

void Soak::run_cycle(int steps, bool with_control, Burst& burst) {
  for (const int stop : {1, kCycleSteps / 2, kCycleSteps}) {
    run_steps(std::min(stop, steps) - recorded_, burst);
    if (stop <= steps) burst.checkpoints.push_back(checkpoint(stop));
  }
  if (with_control) time_control(burst);
  burst.device_with_model = backend_.sample_memory();
  trainer_.reset();
  faults_.leak();
  malloc_trim(0);  // pages that the allocator merely keeps are no leak
}

void Soak::time_control(Burst& burst) {
  burst.control_ms = program().control_milliseconds();
  burst.exchange_ms = program().exchange_milliseconds();
}

void Soak::run_steps(int steps, Burst& burst) {
  Program& running = program();
  const int64_t overflows_before = running.state().overflows;
  while (steps > 0) {
    faults_.strike(steps_done_, running);
    const int count = static_cast<int>(std::min<int64_t>(steps, faults_.steps_until_strike(steps_done_)));
    std::array<int, kLongestBurst> order{};
    for (int i = 0; i < count; ++i) {
      const Step& step = model_.graph.steps[order.at(i) = static_cast<int>((steps_done_ + i) % rotation_)];
      burst.samples += step.batch_size;
    }
    const auto records = std::span(records_).subspan(recorded_, count);
    const int64_t start_ns = monotonic_ns();
    running.run(std::span(order).first(count), records, faults_.delay());
    if (recorded_ == 0) burst.first_step_done_ns = start_ns + std::llround(records[0].milliseconds * 1e6);
    for (int shape = 0; shape < rotation_; ++shape) {
      burst.flops += model_.graph.steps[shape].flops() *
                     static_cast<double>(std::ranges::count(std::span(order).first(count), shape));
    }
    recorded_ += count;
    steps_done_ += count;
    steps -= count;
  }
  burst.overflows += running.state().overflows - overflows_before;
  if (const auto found = running.first_non_finite(); found && !burst.non_finite) {
    burst.non_finite = NonFiniteReport{
        steps_done_ - running.state().steps + found->step, model_.graph.tensors[found->parameter].layer,
        (found->in_gradient ? "the gradient of the " : "the ") + model_.graph.tensor_title(found->parameter),
        found->in_gradient};
  }
}

void Soak::note_losses(std::span<const StepRecord> records, Burst& burst) const {
  double sum = 0;
  int64_t step = steps_done_ - std::ssize(records);
  for (const StepRecord& record : records) {
    ++step;
    sum += record.loss;
    if (std::isfinite(record.loss) || burst.non_finite_losses++ > 0) continue;
    // Within a step, bad weights come before a bad loss, and that before bad gradients.
    const auto& known = burst.non_finite;
    if (!known || step < known->step || (step == known->step && known->in_gradient)) {
      burst.non_finite = NonFiniteReport{step, workload_.layer_count + 1, "the loss"};
    }
  }
  burst.first_loss = records.front().loss;
  burst.mean_loss = sum / static_cast<double>(records.size());
}

std::vector<double> Soak::step_times() const {
  return {std::from_range, std::views::transform(std::span(records_).first(recorded_), &StepRecord::milliseconds)};
}

Checkpoint Soak::checkpoint(int step) {
  Checkpoint checkpoint{step, std::vector<int64_t>(state_tensors_.size())};
  std::ranges::transform(state_tensors_, checkpoint.hashes.begin(), [&](TensorId id) {
    const std::vector<float> values = program().read(id);
    return static_cast<int64_t>(hash_bytes(std::as_bytes(std::span(values))) >> 3);
  });
  return checkpoint;
}

std::optional<double> Soak::accuracy() {
  if (!dataset_ || job_.scenario == Scenario::refit || job_.scenario == Scenario::infer) return std::nullopt;
  return trainer_->accuracy(*dataset_);
}

std::optional<NonFiniteReport> Soak::scan_weights() {
  if (!trainer_) return std::nullopt;
  for (const Initial& initial : model_.initial) {
    if (std::ranges::all_of(program().read(initial.tensor), [](float value) { return std::isfinite(value); })) continue;
    return NonFiniteReport{steps_done_, model_.graph.tensors[initial.tensor].layer,
                           "the " + model_.graph.tensor_title(initial.tensor)};
  }
  return std::nullopt;
}

}  // namespace trainsoak
