#pragma once

#include <cstdint>

namespace trainsoak {

// The heap of a Python that loaded this library too late for our malloc to count. It asks glibc and pymalloc.
class PythonHeap {
 public:
  PythonHeap();

  // False if another allocator has taken glibc's place.
  [[nodiscard]] bool is_counted() const { return is_counted_; }
  // From an arbitrary zero, and without this library's own. It needs the GIL.
  int64_t bytes();

 private:
  int64_t malloc_bytes();

  uint32_t last_reading_ = 0;
  int64_t malloc_bytes_ = 0;
  int64_t small_object_bytes_ = 0;
  bool is_counted_ = false;
};

}  // namespace trainsoak
