// Growth in a long run means something only if our own steps allocate nothing.
#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <atomic>

#include "kernels/errors.hpp"
#include "layers/trainer.hpp"
#include "tests/kernels/contract.hpp"
#include "tests/support/layer_cases.hpp"

namespace {

std::atomic<bool> is_counting;
std::atomic<int> allocations;

std::string_view file_of(void* code) {
  thread_local std::map<void*, std::string_view> known;
  const auto [entry, is_new] = known.try_emplace(code);
  if (Dl_info place{}; is_new && dladdr(code, &place) != 0) entry->second = place.dli_fname;
  return entry->second;
}

bool is_vendors(void* code) {
  return std::ranges::any_of(std::array{"libdnnl", "libcu", "libclblast", "libpocl"},
                             [&](const char* name) { return file_of(code).contains(name); });
}

// A vendor's library may allocate in each call, also through our copy of a template; the leak checks judge that.
bool is_ours(void* caller) {
  thread_local bool is_asking = false;
  if (std::exchange(is_asking, true)) return false;
  std::array<void*, 12> frames{};
  const bool is_theirs =
      is_vendors(caller) ||
      std::ranges::any_of(std::span(frames).first(backtrace(frames.data(), frames.size())), is_vendors);
  is_asking = false;
  return !is_theirs;
}

}  // namespace

void* operator new(size_t bytes) {
  if (is_counting && is_ours(__builtin_return_address(0))) ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace trainsoak::testing {
namespace {

int allocations_in(const std::function<void()>& work) {
  allocations = 0;
  is_counting = true;
  work();
  is_counting = false;
  return allocations;
}

TEST(Steps, AllocateNothingOfOurs) {
  ASSERT_EQ(allocations_in([] { std::ignore = std::string(100, ' '); }), 1);
  for (const BackendUnderTest& tested : backends_under_test()) {
    std::unique_ptr<Backend> backend;
    try {
      backend = tested.make();
    } catch (const Unsupported& reason) {
      ASSERT_EQ(std::getenv("TRAINSOAK_REQUIRE_GPU"), nullptr) << reason.what();
      GTEST_SKIP() << reason.what();
    }
    for (const LayerCase& layer_case : layer_cases()) {
      if (layer_case.name != std::string_view("conv2d") && layer_case.name != std::string_view("fc_odd")) continue;
      const Model model = layer_case.model();
      Trainer trainer(model, tested.options, *backend);
      trainer.start();
      const std::vector steps(250, 0);
      std::vector<StepRecord> records(steps.size());
      EXPECT_EQ(allocations_in([&] {
                  for (int burst = 0; burst < 4; ++burst) trainer.program().run(steps, records);
                }),
                0)
          << tested.name << " " << layer_case.name;
      EXPECT_EQ(trainer.program().state().steps, 1000);
    }
  }
}

}  // namespace
}  // namespace trainsoak::testing
