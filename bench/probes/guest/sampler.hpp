#pragma once

#include "bench/probes/ledger.hpp"

// Samples what a program takes, into a ledger. Nothing here allocates or waits, so any thread may call it at any time.
namespace trainsoak {

// Null stops it. A larger `effort` takes that many times more samples; 1 costs about a quarter of a percent of a core.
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
// If not, their samples only call on_sample.
inline constinit std::atomic<bool> holds_python_objects = false;
// Most of what free() costs is missing the cache here, so the table is small and neighbouring blocks share a line of
// it.
inline constinit std::array<std::atomic<uint32_t>, 1 << 12> samples_near{};

// How many samples share a key's hash, in two bits.
class NearCount {
 public:
  NearCount(Held kind, uint64_t key) : NearCount(kind == Held::file ? key << 4 : key) {}

  [[nodiscard]] bool is_zero() const { return in(word_.load(std::memory_order_relaxed)) == 0; }
  void lower() const { word_ -= 1U << shift_; }

  // False if it is full.
  [[nodiscard]] bool raise() const {
    for (uint32_t seen = word_; in(seen) < kMost;) {
      if (word_.compare_exchange_weak(seen, seen + (1U << shift_))) return true;
    }
    return false;
  }

 private:
  static constexpr uint32_t kMost = 3;

  // The higher bits spread blocks that are aligned alike.
  explicit NearCount(uint64_t address)
      : word_(samples_near[(address >> 8 ^ address >> 20) & 0xFFF]), shift_((address >> 3 ^ address >> 23) & 30) {}

  [[nodiscard]] uint32_t in(uint32_t word) const { return word >> shift_ & kMost; }

  std::atomic<uint32_t>& word_;
  uint32_t shift_;
};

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
  if (!sampler::NearCount(kind, reinterpret_cast<uint64_t>(block)).is_zero()) [[unlikely]]
    sampler::release(kind, reinterpret_cast<uint64_t>(block));
}

}  // namespace trainsoak
