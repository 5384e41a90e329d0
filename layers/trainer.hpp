#pragma once

#include "kernels/program.hpp"
#include "layers/idx.hpp"
#include "layers/memory_plan.hpp"

namespace trainsoak {

// A model compiled and planned for a device. The model must outlive it.
class Trainer {
 public:
  Trainer(const Model& model, const CompileOptions& options, Backend& backend);

  [[nodiscard]] int64_t planned_bytes() const { return plan_.bytes; }
  void plan_extra(int64_t bytes) { plan_.bytes += bytes; }
  // Takes the planned memory, and fills in the first weights and the data: synthetic if there is no data set.
  void start(const Dataset* dataset = nullptr);
  // The share of the test set that the model's last step, a test step, gets right.
  [[nodiscard]] double accuracy(const Dataset& dataset);

  [[nodiscard]] Program& program() { return program_; }

 private:
  void write_set(const StoredSet& stored, const LabelledImages& images);

  const Model& model_;
  Program program_;
  MemoryPlan plan_;
};

}  // namespace trainsoak
