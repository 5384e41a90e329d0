#pragma once

#include "bench/probes/ledger.hpp"

// Samples what a program takes, into a ledger. Nothing here allocates or waits, so any thread may call it at any time.
namespace trainsoak {

// Null stops it. A larger `effort` takes that many times more samples; 1 costs about half a percent of a core.
void sample_into(Ledger* ledger, int effort = 1);

// Whoever links sampler.cpp defines this. It is called inside malloc, after each sample.
void on_sample(int64_t now_ns);

// While one lives, what the calling thread takes is not sampled.
class Unsampled {
 public:
  Unsampled();
  Unsampled(const Unsampled&) = delete;
  Unsampled& operator=(const Unsampled&) = delete;
  ~Unsampled();

 private:
  bool was_unsampled_;
  int64_t bytes_to_sample_;
};

namespace sampler {

[[gnu::tls_model("initial-exec")]] inline constinit thread_local int64_t bytes_to_sample = 0;
// How many samples share a hash. Neighbouring blocks share a cache line of it, which keeps free() quick.
inline constinit std::array<std::atomic<uint8_t>, 1 << 16> samples_near{};

inline std::atomic<uint8_t>& count_near(uint64_t key) { return samples_near[(key >> 4 ^ key >> 20) & 0xFFFF]; }
void take(Held kind, uint64_t key, int64_t bytes, const void* caller);
void release(Held kind, uint64_t key);

}  // namespace sampler

[[gnu::always_inline]] inline void note_block(Held kind, const void* block, size_t bytes, const void* caller) {
  sampler::bytes_to_sample -= static_cast<int64_t>(bytes);
  if (sampler::bytes_to_sample < 0) [[unlikely]]
    sampler::take(kind, reinterpret_cast<uint64_t>(block), static_cast<int64_t>(bytes), caller);
}

// Before the block is freed, or another thread could be given its address.
[[gnu::always_inline]] inline void forget_block(Held kind, const void* block) {
  if (sampler::count_near(reinterpret_cast<uint64_t>(block)).load(std::memory_order_relaxed) != 0) [[unlikely]]
    sampler::release(kind, reinterpret_cast<uint64_t>(block));
}

}  // namespace trainsoak
