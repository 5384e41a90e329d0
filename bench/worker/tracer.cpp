#include "bench/worker/tracer.hpp"

#include <execinfo.h>
#include <fcntl.h>

#include <algorithm>
#include <mutex>
#include <ranges>

#include "bench/worker/interpose.hpp"

// The linker's marks around the worker's own code.
extern const char code_start asm("__executable_start");
extern const char code_end asm("etext");

namespace trainsoak {
namespace {

struct Holding {
  int64_t amount;
  std::vector<void*> frames;
};

struct Holdings {
  std::mutex mutex;
  std::map<std::pair<Held, uint64_t>, Holding> holdings;
};

// Never destroyed: other threads may still report while the process exits.
Holdings& ledger() {
  static auto* const instance = new Holdings;
  return *instance;
}

thread_local bool is_inside = false;  // the ledger allocates too

// With no `caller`, it is reported from inside CUPTI's callback, and its callers start at the first frame of CUDA's.
std::vector<void*> frames_from(const void* caller) {
  std::array<void*, 40> all{};
  const auto frames = std::span(all).first(backtrace(all.data(), all.size()));
  const auto is_first = [&](const void* frame) {
    return caller != nullptr ? frame == caller : frame < &code_start || frame >= &code_end;
  };
  return {std::ranges::find_if(frames, is_first), frames.end()};
}

void note(Held kind, uint64_t key, int64_t amount, const void* caller) {
  if (std::exchange(is_inside, true)) return;
  {
    std::vector<void*> frames = amount > 0 ? frames_from(caller) : std::vector<void*>();
    const std::scoped_lock lock(ledger().mutex);
    ledger().holdings.erase({kind, key});
    if (amount > 0) ledger().holdings[{kind, key}] = {amount, std::move(frames)};
  }
  is_inside = false;
}

void note_device(uint64_t key, int64_t bytes, const void* caller) {
  if (is_observed()) note(Held::device, key, bytes, caller);
}

}  // namespace

void start_tracing(Backend& backend) {
  ledger();
  frames_from(nullptr);  // loads the unwinder, which could not be done from inside malloc
  observe_held(note);
  backend.observe_allocations(note_device);
}

std::vector<Site> name_sites() {
  observe_held(nullptr);
  std::map<std::pair<Held, std::vector<void*>>, int64_t> by_stack;
  {
    const std::scoped_lock lock(ledger().mutex);
    for (const auto& [key, holding] : std::exchange(ledger().holdings, {})) {
      const bool is_closed = key.first == Held::file && fcntl(static_cast<int>(key.second), F_GETFD) < 0;
      if (!is_closed) by_stack[{key.first, holding.frames}] += holding.amount;
    }
  }
  std::map<std::tuple<Held, std::string, std::string>, int64_t> by_site;
  std::map<Held, Site> largest;
  for (const auto& [stack, amount] : by_stack) {
    const auto [library, function] = identify(stack.second);
    const int64_t total = by_site[{stack.first, library, function}] += amount;
    Site& site = largest[stack.first];
    if (total > site.amount) site = {static_cast<Resource>(stack.first), total, library, function};
  }
  return {std::from_range, std::views::values(largest)};
}

}  // namespace trainsoak
