#include "kernels/cuda/engines.hpp"

#include <algorithm>
#include <ranges>

#include "kernels/text.hpp"

namespace trainsoak::cuda {
namespace {

bool is_allowed(const Descriptor& engine, const OperationGraph& work, bool deterministic) {
  const auto notes = engine.get_array<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !work.tensor_cores) ||  // fp32 would get TF32
           (note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC && deterministic);
  });
}

// Spelled as cuDNN's own logs do: eng65_k2=1
std::string engine_name(const Descriptor& engine, const Descriptor& configuration) {
  std::string name = std::format("eng{}", engine.get_number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  std::vector<std::pair<int, int64_t>> knobs;
  for (const Descriptor& knob : configuration.get_parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                                        CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS)) {
    knobs.emplace_back(
        knob.get_array<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1).at(0),
        knob.get_number(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  std::ranges::sort(knobs);
  for (const auto& [type, value] : knobs) name += std::format("_k{}={}", type, value);
  return name;
}

// It points into `scalars`.
Descriptor variant_pack(const Operands& operands, std::map<int64_t, float>& scalars) {
  std::vector<int64_t> ids;
  std::vector<void*> pointers;
  for (const auto& [id, pointer] : std::views::enumerate(operands.data)) {
    if (pointer == nullptr) continue;
    ids.push_back(id);
    pointers.push_back(pointer);
  }
  for (auto& [id, value] : scalars) {
    ids.push_back(id);
    pointers.push_back(&value);
  }
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(pointers),
                 static_cast<const void*>(pointers.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .finalize();
}

}  // namespace

Engines::Handle Engines::make_handle(cudaStream_t stream) {
  cudnnHandle_t created = nullptr;
  check(cudnnCreate(&created), "cudnnCreate");
  Handle handle(created);
  check(cudnnSetStream(created, stream), "cudnnSetStream");
  return handle;
}

Engines::Engines(const Streams& streams, bool deterministic, int most_plans)
    : handle_(make_handle(streams.current())),
      side_handle_(make_handle(streams.side())),
      streams_(&streams),
      deterministic_(deterministic),
      most_plans_(most_plans) {}

Engines::Engines(const std::string& profile, bool deterministic)
    : described_gpu_(Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                         .set_array(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(profile),
                                    profile.c_str())
                         .finalize()),
      deterministic_(deterministic) {}

void Engines::keep_only(const std::string& description, const std::string& name) {
  if (const auto known = known_.find(description); known != known_.end())
    std::erase_if(known->second, [&](const Plan& plan) { return plan.name != name; });
}

std::vector<Plan> Engines::candidates(const OperationGraph& work) const {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, work.operations);
  if (handle_) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_.get());
  if (!graph.try_finalize(work.description)) return {};

  std::vector<Plan> plans;
  std::optional<Plan> least_over_cap;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (described_gpu_) heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *described_gpu_);
    if (!heuristic.try_finalize(work.description)) continue;
    const int64_t offered = heuristic.count(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR);
    for (const Descriptor& configuration :
         heuristic.get_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, offered)) {
      std::optional<Plan> plan = build(work, configuration);
      if (!plan || std::ranges::contains(plans, plan->name, &Plan::name)) continue;
      if (plan->workspace_bytes <= kConvolutionWorkspaceCap) {
        plans.push_back(std::move(*plan));
      } else if (!least_over_cap || plan->workspace_bytes < least_over_cap->workspace_bytes) {
        least_over_cap = std::move(plan);
      }
      if (std::ssize(plans) == most_plans_) return plans;
    }
  }
  if (plans.empty() && least_over_cap) plans.push_back(std::move(*least_over_cap));
  return plans;
}

std::optional<Plan> Engines::build(const OperationGraph& work, const Descriptor& configuration) const {
  const Descriptor engine =
      configuration.get_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  if (!is_allowed(engine, work, deterministic_)) return std::nullopt;

  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  if (described_gpu_) {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *described_gpu_);
  } else {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_.get());
  }
  const std::string name = engine_name(engine, configuration);
  try {
    if (!plan.try_finalize(std::format("engine {} of the {}", name, work.description))) return std::nullopt;
  } catch (const LibraryError& error) {
    if (most_plans_ == 1) throw;
    // The autotuner passes over it, and counts it, like one that fails when it runs.
    return Plan{name, 0, [error](const Operands&) -> Call { throw error; }};
  }

  const auto bind = [this, plan, description = work.description,
                     scalars =
                         std::make_shared<std::map<int64_t, float>>(work.scalars)](const Operands& operands) -> Call {
    return [this, plan, description, scalars, pack = variant_pack(operands, *scalars)] {
      const Handle& handle = streams_->current() == streams_->side() ? side_handle_ : handle_;
      check(cudnnBackendExecute(handle.get(), plan.get(), pack.get()), "cudnnBackendExecute", description);
    };
  };
  return Plan{name, plan.get_number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE), bind};
}

std::string profile_of_device(int ordinal) {
  Descriptor device(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  device.set(CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, int32_t{ordinal}).finalize();
  const int64_t size = device.count(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR);
  const auto json = device.get_array<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, size);
  return {json.begin(), std::ranges::find(json, '\0')};
}

}  // namespace trainsoak::cuda
