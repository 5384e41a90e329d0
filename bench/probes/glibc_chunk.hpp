#pragma once

#include <cstddef>

namespace trainsoak {

// As malloc_usable_size for a live block of glibc's, without its look at the next block, which misses the cache.
inline size_t glibc_usable_size(const void* block) {
  const size_t header = static_cast<const size_t*>(block)[-1];
  constexpr size_t kIsMapped = 2;  // such a block cannot borrow the next one's first word
  return (header & ~size_t{7}) - 8 - 4 * (header & kIsMapped);
}

}  // namespace trainsoak
