#include "library/python_heap.hpp"

#include <dlfcn.h>
#include <malloc.h>

#include <cstdlib>
#include <utility>

#include "bench/probes/guest/python.hpp"
#include "library/heap.hpp"

namespace trainsoak {

PythonHeap::PythonHeap() {
  constexpr int64_t kTrial = 1 << 16;
  const int64_t before = malloc_bytes();
  void* volatile block = std::malloc(kTrial);  // goes wherever the program's own calls go
  is_counted_ = malloc_bytes() - before >= kTrial / 2;
  std::free(block);
}

int64_t PythonHeap::malloc_bytes() {
  // glibc's own, whatever is preloaded. Its figures wrap round at 4 GiB, so their changes are added up.
  static const auto read = reinterpret_cast<struct mallinfo (*)()>(dlsym(RTLD_NEXT, "mallinfo"));
  const struct mallinfo figures = read();
  const uint32_t reading = static_cast<uint32_t>(figures.uordblks) + static_cast<uint32_t>(figures.hblkhd);
  return malloc_bytes_ += static_cast<int32_t>(reading - std::exchange(last_reading_, reading));
}

int64_t PythonHeap::bytes() {
  small_object_bytes_ = python::small_object_bytes().value_or(small_object_bytes_);
  return malloc_bytes() + small_object_bytes_ - own_heap_bytes();
}

}  // namespace trainsoak
