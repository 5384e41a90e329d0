#include "bench/worker/faults.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstring>
#include <ranges>
#include <thread>

namespace trainsoak {
namespace {

bool strikes_once(const Fault& fault) {
  return fault.kind == FaultKind::bit_flip || fault.kind == FaultKind::nan || fault.kind == FaultKind::crash ||
         fault.kind == FaultKind::hang;
}

void touch(void* memory, size_t bytes) {
  if (memory == nullptr || memory == MAP_FAILED) throw std::bad_alloc();
  std::memset(memory, 1, bytes);
  asm volatile("" : : "r"(memory) : "memory");  // or the compiler would drop the leak
}

[[noreturn]] void sleep_forever() {
  while (true) pause();
}

void change_a_weight(Program& program, float (*change)(float)) {
  const std::vector<Tensor>& tensors = program.graph().tensors;
  const auto weights =
      static_cast<TensorId>(std::ranges::find(tensors, Role::parameter, &Tensor::role) - tensors.begin());
  std::vector<float> values = program.read(weights);
  values[values.size() / 2] = change(values[values.size() / 2]);
  program.write(weights, std::move(values));
}

// Makes the model ever surer of the wrong answers, and stays short of infinity.
void spoil_last_layer(Program& program) {
  for (const auto& [id, tensor] : std::views::enumerate(program.graph().tensors)) {
    if (tensor.role != Role::parameter ||
        tensor.layer != std::ranges::find_last(program.graph().tensors, Role::parameter, &Tensor::role).front().layer)
      continue;
    std::vector<float> values = program.read(static_cast<TensorId>(id));
    for (float& value : values) value = std::clamp(-4 * value, -100.0F, 100.0F);
    program.write(static_cast<TensorId>(id), std::move(values));
  }
}

}  // namespace

const Fault* Faults::find(FaultKind kind) const {
  const auto found = std::ranges::find(faults_, kind, &Fault::kind);
  return found == faults_.end() ? nullptr : &*found;
}

void Faults::before_start(Trainer& trainer) const {
  if (const Fault* peak = find(FaultKind::peak)) {
    trainer.plan_extra(
        std::llround(peak->amount * (peak->is_share ? static_cast<double>(trainer.planned_bytes()) : 1)));
  }
  if (const Fault* wait = find(FaultKind::startup))
    std::this_thread::sleep_for(std::chrono::duration<double>(wait->amount));
}

void Faults::leak() const {
  for (const Fault& fault : faults_) {
    const auto amount = static_cast<size_t>(fault.amount);
    if (fault.kind == FaultKind::heap_leak) touch(std::malloc(amount), amount);  // NOLINT: the fault itself
    if (fault.kind == FaultKind::rss_leak) {
      touch(mmap(nullptr, amount, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), amount);
    }
    if (fault.kind == FaultKind::device_leak) backend_.leak(static_cast<int64_t>(amount));
  }
}

int64_t Faults::steps_until_strike(int64_t steps_done) const {
  int64_t steps = INT64_MAX;
  for (const Fault& fault : faults_) {
    const auto at = static_cast<int64_t>(fault.amount);
    if (strikes_once(fault) && at - 1 > steps_done) steps = std::min(steps, at - 1 - steps_done);
    if (fault.kind == FaultKind::handle_leak || fault.kind == FaultKind::thread_leak ||
        fault.kind == FaultKind::diverge) {
      steps = std::min(steps, at - steps_done % at);
    }
  }
  return steps;
}

void Faults::strike(int64_t steps_done, Program& program) const {
  for (const Fault& fault : faults_) {
    const auto at = static_cast<int64_t>(fault.amount);
    if (fault.kind == FaultKind::handle_leak && steps_done % at == 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fault.kind == FaultKind::thread_leak && steps_done % at == 0) std::thread(sleep_forever).detach();
    if (fault.kind == FaultKind::diverge && steps_done % at == 0) spoil_last_layer(program);
    if (!strikes_once(fault) || steps_done + 1 != at) continue;
    if (fault.kind == FaultKind::crash) std::ignore = std::raise(SIGSEGV);
    if (fault.kind == FaultKind::hang) sleep_forever();
    if (fault.kind == FaultKind::nan) change_a_weight(program, [](float) { return NAN; });
    if (fault.kind == FaultKind::bit_flip) {
      change_a_weight(program,
                      [](float value) { return std::bit_cast<float>(std::bit_cast<uint32_t>(value) ^ 0x100); });
    }
  }
}

std::function<void(float)> Faults::delay() {
  if (find(FaultKind::slowdown) == nullptr && find(FaultKind::decay) == nullptr && find(FaultKind::stall) == nullptr)
    return {};
  return [this](float step_ms) {
    if (const Fault* stall = find(FaultKind::stall);
        stall != nullptr && ++delayed_steps_ % static_cast<int64_t>(stall->amount) == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const int64_t now = monotonic_ns();
    double share = 0;
    if (const Fault* slowdown = find(FaultKind::slowdown)) share += slowdown->amount;
    if (const Fault* decay = find(FaultKind::decay))
      share += decay->amount * static_cast<double>(now - started_ns_) / 60e9;
    while (monotonic_ns() < now + std::llround(share * step_ms * 1e6)) {
    }
  };
}

void Faults::spoil_gradients(Program& program, int step) const {
  const Fault* const fault = find(FaultKind::wrong_gradient);
  if (fault == nullptr) return;
  for (const Operation& operation : program.graph().steps[step].operations) {
    const auto* const product = operation.as<Product>();
    if (product == nullptr || product->pass != Pass::weight_gradient) continue;
    std::vector<float> values = program.read(product->weights);
    for (float& value : values) value *= static_cast<float>(1 + fault->amount);
    program.write(product->weights, std::move(values));
  }
}

}  // namespace trainsoak
