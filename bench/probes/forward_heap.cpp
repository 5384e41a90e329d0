// Counts a user's heap. Each call goes on unchanged to the allocator that the program would have used, so blocks have
// the size that it rounded them to. It needs nothing but libc.
#include "bench/probes/forward_heap.hpp"

#include <dlfcn.h>

#include <cstddef>

namespace trainsoak {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local bool is_looking_up = false;

// Null while dlsym itself allocates, which it survives. Threads that race here store the same value.
template <class Function>
[[gnu::always_inline]] inline Function next(Function& known, const char* name) {
  if (known == nullptr && !is_looking_up) [[unlikely]] {
    is_looking_up = true;
    known = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
    is_looking_up = false;
  }
  return known;
}

int64_t size_of(void* block) {
  static size_t (*known)(void*) = nullptr;
  return block != nullptr && next(known, "malloc_usable_size") != nullptr ? static_cast<int64_t>(known(block)) : 0;
}

template <class... Arguments>
[[gnu::always_inline]] inline void* counted(void* (*&known)(Arguments...), const char* name, Arguments... arguments) {
  void* const block = next(known, name) != nullptr ? known(arguments...) : nullptr;
  if (block != nullptr) on_heap_change(size_of(block));
  return block;
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): exported under their assembler names
#pragma GCC visibility push(default)
void* forwarded_malloc(size_t size) asm("malloc");
void* forwarded_malloc(size_t size) {
  static void* (*known)(size_t) = nullptr;
  return counted(known, "malloc", size);
}

void* forwarded_valloc(size_t size) asm("valloc");
void* forwarded_valloc(size_t size) {
  static void* (*known)(size_t) = nullptr;
  return counted(known, "valloc", size);
}

void* forwarded_calloc(size_t items, size_t size) asm("calloc");
void* forwarded_calloc(size_t items, size_t size) {
  static void* (*known)(size_t, size_t) = nullptr;
  return counted(known, "calloc", items, size);
}

void* forwarded_memalign(size_t alignment, size_t size) asm("memalign");
void* forwarded_memalign(size_t alignment, size_t size) {
  static void* (*known)(size_t, size_t) = nullptr;
  return counted(known, "memalign", alignment, size);
}

void* forwarded_aligned_alloc(size_t alignment, size_t size) asm("aligned_alloc");
void* forwarded_aligned_alloc(size_t alignment, size_t size) {
  static void* (*known)(size_t, size_t) = nullptr;
  return counted(known, "aligned_alloc", alignment, size);
}

int forwarded_posix_memalign(void** block, size_t alignment, size_t size) asm("posix_memalign");
int forwarded_posix_memalign(void** block, size_t alignment, size_t size) {
  static int (*known)(void**, size_t, size_t) = nullptr;
  const int error = next(known, "posix_memalign")(block, alignment, size);
  if (error == 0) on_heap_change(size_of(*block));
  return error;
}

void* forwarded_realloc(void* block, size_t size) asm("realloc");
void* forwarded_realloc(void* block, size_t size) {
  static void* (*known)(void*, size_t) = nullptr;
  const int64_t before = size_of(block);
  void* const moved = next(known, "realloc") != nullptr ? known(block, size) : nullptr;
  if (moved != nullptr || size == 0) on_heap_change(size_of(moved) - before);
  return moved;
}

void forwarded_free(void* block) asm("free");
void forwarded_free(void* block) {
  static void (*known)(void*) = nullptr;
  if (block == nullptr || next(known, "free") == nullptr) return;
  on_heap_change(-size_of(block));
  known(block);
}
#pragma GCC visibility pop
// NOLINTEND(misc-use-internal-linkage)

}  // namespace trainsoak
