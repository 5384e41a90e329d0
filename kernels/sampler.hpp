#pragma once

#include <cstdint>

namespace trainsoak {

// Counter-based random bits (SplitMix64's finalizer), so that any thread on any device can draw the same number.
constexpr uint64_t random_bits(uint64_t key, uint64_t counter) {
  uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31);
}

// In [0, 1).
constexpr float random_unit(uint64_t key, uint64_t counter) {
  return static_cast<float>(static_cast<int32_t>(random_bits(key, counter) >> 40)) * 0x1p-24F;
}

// Says which stored sample, and which label, a run sees at each position of its endless stream.
struct Sampler {
  uint64_t seed = 0;
  int64_t stored = 1;
  int64_t classes = 1;  // 0 where a label is any number
  // Drawn afresh at each visit: wrong labels that stayed put would be learnt by heart, and gradients would die out.
  float label_noise = 0;
  bool shuffles = true;

  // A new permutation each epoch, from a Feistel network that walks on until it lands inside the set.
  [[nodiscard]] constexpr int64_t sample_at(int64_t position) const {
    auto index = static_cast<uint64_t>(position % stored);
    if (!shuffles) return static_cast<int64_t>(index);
    int half = 1;
    while ((int64_t{1} << (2 * half)) < stored) ++half;
    const uint64_t mask = (uint64_t{1} << half) - 1;
    const uint64_t key = random_bits(seed, position / stored);
    while (true) {
      for (uint64_t round = 0; round < 4; ++round) {
        const uint64_t low = index & mask;
        index = (low << half) | (((index >> half) ^ random_bits(key + round, low)) & mask);
      }
      if (static_cast<int64_t>(index) < stored) return static_cast<int64_t>(index);
    }
  }

  [[nodiscard]] constexpr float label_at(int64_t position, float true_label) const {
    if (classes == 0) return true_label + label_noise * (2 * random_unit(~seed, position) - 1);
    if (random_unit(~seed, 2 * position) >= label_noise) return true_label;
    return static_cast<float>(random_bits(~seed, 2 * position + 1) % classes);
  }
};

}  // namespace trainsoak
