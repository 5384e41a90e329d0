#include "bench/probes/guest/sampler.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "bench/base/clock.hpp"
#include "bench/probes/guest/forward_handles.hpp"
#include "bench/probes/guest/stacks.hpp"

namespace trainsoak {
namespace {

// The mean distance between samples moves within these, to keep to the budget.
constexpr int64_t kLeastGap = 2 << 10;
constexpr int64_t kLargestGap = 512 << 10;
constexpr int64_t kBudget = 128;  // samples, in a window of 32 to 128 ms
constexpr int64_t kWindowNs = 32'000'000;
constexpr int64_t kCostOfNewStack = 48;  // in samples of a known one
// The gap doubles for each so many live samples, so that the table never fills.
constexpr int64_t kSamplesPerDoubling = 4096;
constexpr int kStackBits = 16;

std::atomic<Ledger*> current;
int64_t budget = kBudget;
std::atomic<int64_t> gap = kLargestGap;
std::atomic<int64_t> spent;
std::atomic<int64_t> window_start_ns;
std::atomic<int64_t> live_samples;
std::atomic<uint64_t> draws;

[[gnu::tls_model("initial-exec")]] thread_local bool is_unsampled = false;
[[gnu::tls_model("initial-exec")]] thread_local int64_t own_gap = 0;  // when bytes_to_sample was drawn

int64_t draw_below(int64_t end) { return static_cast<int64_t>(mix(++draws, 0) % end); }

// The bytes that a block stands for. Sampled points lie at uneven gaps along all that a thread allocates.
int64_t weight_of(int64_t bytes) {
  using sampler::bytes_to_sample;
  const int64_t mean = gap.load(std::memory_order_relaxed);
  if (bytes >= 2 * mean) {
    bytes_to_sample += bytes;
    return bytes;
  }
  if (own_gap == 0) {
    own_gap = mean;
    bytes_to_sample += draw_below(mean);
  }
  int64_t weight = 0;
  for (; bytes_to_sample < 0; bytes_to_sample += mean / 2 + draw_below(mean)) weight += std::exchange(own_gap, mean);
  return weight;
}

void spend(int64_t cost, int64_t now_ns) {
  const int64_t windows = (now_ns - window_start_ns) / kWindowNs;
  if (spent.fetch_add(cost) + cost < budget && windows < 4) return;
  spent = 0;
  window_start_ns = now_ns;
  const int64_t wanted = windows == 0 ? 2 * gap : gap / std::max<int64_t>(windows / 2, 1);
  gap = std::max(std::min(wanted, kLargestGap),
                 kLeastGap << std::clamp<int64_t>(live_samples / kSamplesPerDoubling, 0, 20));
}

uint64_t tagged(Held kind, uint64_t key) { return key << 3 | (std::to_underlying(kind) + 1); }

Ledger::Bucket& bucket_of(Ledger& ledger, uint64_t tag) { return ledger.samples[mix(tag, 0) % ledger.samples.size()]; }

// A sample that finds its count or its bucket full is dropped.
void hold(Ledger& ledger, Held kind, uint64_t key, int64_t amount, uint32_t stack) {
  const sampler::NearCount near(kind, key);
  if (!near.raise()) return;
  Ledger::Bucket& bucket = bucket_of(ledger, tagged(kind, key));
  for (size_t i = 0; i < bucket.keys.size(); ++i) {
    if (uint64_t free = 0; !bucket.keys[i].compare_exchange_strong(free, tagged(kind, key))) continue;
    bucket.holdings[i] = static_cast<uint64_t>(amount) << kStackBits | stack;
    ledger.amounts[stack] += amount;
    ++live_samples;
    return;
  }
  near.lower();
}

void record(Ledger& ledger, Held kind, uint64_t key, int64_t amount, const void* caller) {
  const Unsampled own_calls;
  const int error = errno;
  sampler::release(kind, key);
  const bool is_held = kind != Held::python_object || sampler::holds_python_objects;
  const FoundStack found = is_held ? current_stack(ledger, kind, caller) : FoundStack{};
  if (found.stack != nullptr) hold(ledger, kind, key, amount, found.stack->number);
  const int64_t now_ns = nanoseconds_on(CLOCK_MONOTONIC_COARSE);
  spend(found.is_new ? kCostOfNewStack : 1, now_ns);
  on_sample(now_ns);
  errno = error;
}

}  // namespace

Unsampled::Unsampled()
    : was_unsampled_(std::exchange(is_unsampled, true)), bytes_to_sample_(sampler::bytes_to_sample) {}

Unsampled::~Unsampled() {
  is_unsampled = was_unsampled_;
  sampler::bytes_to_sample = bytes_to_sample_;
}

void sample_into(Ledger* ledger, int effort) {
  current = nullptr;
  if (live_samples.exchange(0) != 0) {
    for (std::atomic<uint32_t>& word : sampler::samples_near) word.store(0, std::memory_order_relaxed);
  }
  if (ledger == nullptr) return;
  budget = kBudget * effort;
  gap = 8 * kLeastGap;
  sampler::bytes_to_sample = own_gap = 0;
  window_start_ns = nanoseconds_on(CLOCK_MONOTONIC_COARSE);
  describe_program(*ledger);
  current = ledger;
}

void sampler::take(Held kind, uint64_t key, int64_t bytes, const void* caller) {
  Ledger* const ledger = current;
  if (ledger == nullptr || is_unsampled) {
    bytes_to_sample = kLargestGap / 8;
    return;
  }
  if (const int64_t weight = weight_of(bytes); weight > 0) record(*ledger, kind, key, weight, caller);
}

void sampler::release(Held kind, uint64_t key) {
  Ledger* const ledger = current;
  if (ledger == nullptr || NearCount(kind, key).is_zero()) return;
  Ledger::Bucket& bucket = bucket_of(*ledger, tagged(kind, key));
  for (size_t i = 0; i < bucket.keys.size(); ++i) {
    uint64_t tag = tagged(kind, key);
    if (bucket.keys[i] != tag) continue;
    const uint64_t holding = bucket.holdings[i];
    if (!bucket.keys[i].compare_exchange_strong(tag, 0)) return;
    ledger->amounts[holding % Ledger::kMostStacks] -= static_cast<int64_t>(holding >> kStackBits);
    NearCount(kind, key).lower();
    --live_samples;
  }
}

void report_held(Held kind, uint64_t key, int64_t amount, const void* caller) {
  Ledger* const ledger = current;
  if (ledger == nullptr || is_unsampled) return;
  amount == 0 ? sampler::release(kind, key) : record(*ledger, kind, key, amount, caller);
}

}  // namespace trainsoak
