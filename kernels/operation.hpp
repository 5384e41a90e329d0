#pragma once

#include <memory>
#include <vector>

#include "kernels/pass.hpp"

namespace trainsoak {

class BackwardBuilder;
class Lowering;
namespace reference {
struct Machine;
}

struct Flow {
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

// What decides how far a right result may lie from the reference's.
struct Accuracy {
  int64_t terms = 1;  // the most that are added up for one element
  int products = 0;   // of the library, one after the other
  int roundings = 0;  // to the precision's type, before that of the result
};

// One operation of a step. It holds any struct that has flow(), reference() and lower(), and perhaps differentiate(),
// accuracy() and flops(). Those are in layers/ops/. Copies share that struct.
class Operation {
 public:
  template <class Op>
  Operation(int layer_number, Pass phase, Op op)
      : layer(layer_number), pass(phase), held_(std::make_shared<Held<Op>>(std::move(op))) {}

  // Null unless it is of that type, or derives from it.
  template <class Op>
  [[nodiscard]] Op* as() const {
    return dynamic_cast<Op*>(held_.get());
  }

  // Each tensor once.
  [[nodiscard]] std::vector<TensorId> inputs() const;
  [[nodiscard]] std::vector<TensorId> outputs() const;
  void reference(reference::Machine& machine) const { held_->reference(machine); }
  void lower(Lowering& lowering) const { held_->lower(lowering); }
  void differentiate(BackwardBuilder& backward) const { held_->differentiate(backward); }
  [[nodiscard]] Accuracy accuracy() const { return held_->accuracy(); }
  [[nodiscard]] double flops() const { return held_->flops(); }

  int layer;
  Pass pass;

 private:
  struct Any {
    Any() = default;
    Any(const Any&) = delete;
    Any& operator=(const Any&) = delete;
    virtual ~Any() = default;

    [[nodiscard]] virtual Flow flow() const = 0;
    virtual void reference(reference::Machine& machine) const = 0;
    virtual void lower(Lowering& lowering) const = 0;
    virtual void differentiate(BackwardBuilder& backward) = 0;
    [[nodiscard]] virtual Accuracy accuracy() const = 0;
    [[nodiscard]] virtual double flops() const = 0;
  };

  template <class Op>
  struct Held final : Any, Op {
    explicit Held(Op op) : Op(std::move(op)) {}

    [[nodiscard]] Flow flow() const override { return Op::flow(); }
    void reference(reference::Machine& machine) const override { Op::reference(machine); }
    void lower(Lowering& lowering) const override { Op::lower(lowering); }
    void differentiate(BackwardBuilder& backward) override {
      if constexpr (requires { &Op::differentiate; }) Op::differentiate(backward);
    }
    [[nodiscard]] Accuracy accuracy() const override {
      if constexpr (requires { &Op::accuracy; }) return Op::accuracy();
      return {};
    }
    [[nodiscard]] double flops() const override {
      if constexpr (requires { &Op::flops; }) return Op::flops();
      return 0;
    }
  };

  std::shared_ptr<Any> held_;
};

}  // namespace trainsoak
