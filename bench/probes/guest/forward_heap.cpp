// Counts a user's heap. Each call goes on unchanged to the allocator that the program would have used, so blocks have
// the size that it rounded them to. It needs nothing but libc.
#include "bench/probes/guest/forward_heap.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <cerrno>
#include <cstddef>
#include <utility>

#include "bench/probes/guest/sampler.hpp"
#include "bench/probes/heap_counter.hpp"

namespace trainsoak {
namespace {

struct Allocator {
  void* (*malloc)(size_t);
  void* (*valloc)(size_t);
  void* (*calloc)(size_t, size_t);
  void* (*memalign)(size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*realloc)(void*, size_t);
  void (*free)(void*);
  size_t (*usable_size)(void*);
};

Allocator next;
bool has_looked_up = false;
bool next_is_glibc = false;

template <class Function>
void look_up(Function& function, const char* name) {
  function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
}

template <class Function>
const void* library_of(Function* function) {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(function), &found);
  return found.dli_fbase;
}

// All at the first call, before there are threads: dlsym frees the message of dlerror, which may be what is allocating.
[[gnu::constructor, gnu::noinline]] void look_up_all() {
  if (std::exchange(has_looked_up, true)) return;
  look_up(next.usable_size, "malloc_usable_size");
  look_up(next.free, "free");
  look_up(next.malloc, "malloc");
  look_up(next.calloc, "calloc");
  look_up(next.realloc, "realloc");
  look_up(next.valloc, "valloc");
  look_up(next.memalign, "memalign");
  look_up(next.aligned_alloc, "aligned_alloc");
  look_up(next.posix_memalign, "posix_memalign");
  next_is_glibc = library_of(next.malloc) == library_of(gnu_get_libc_version);
}

// Not while dlsym itself allocates, which it survives being refused.
template <class Function>
[[gnu::always_inline]] inline bool is_known(const Function& function) {
  if (function == nullptr) [[unlikely]]
    look_up_all();
  return function != nullptr;
}

int64_t size_of(void* block) {
  if (block == nullptr) return 0;
  if (next_is_glibc) [[likely]]
    return static_cast<int64_t>(glibc_usable_size(block));
  return static_cast<int64_t>(next.usable_size(block));
}

[[gnu::always_inline]] inline void note(int64_t bytes) {
  if (std::atomic<int64_t>* const count = own_heap_count) [[likely]] {
    count->store(count->load(std::memory_order_relaxed) + bytes, std::memory_order_relaxed);
  } else {
    on_heap_change(bytes);
  }
}

// Inlined, so the return address is in whoever called the allocator.
[[gnu::always_inline]] inline void* taken(void* block) {
  if (block == nullptr) return block;
  const int64_t size = size_of(block);
  note(size);
  note_block(Held::heap, block, size, __builtin_return_address(0));
  return block;
}

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void* counted(const Function& allocate, Arguments... arguments) {
  return taken(is_known(allocate) ? allocate(arguments...) : nullptr);
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): exported under their assembler names
#pragma GCC visibility push(default)
void* forwarded_malloc(size_t size) asm("malloc");
void* forwarded_malloc(size_t size) { return counted(next.malloc, size); }

void* forwarded_valloc(size_t size) asm("valloc");
void* forwarded_valloc(size_t size) { return counted(next.valloc, size); }

void* forwarded_calloc(size_t items, size_t size) asm("calloc");
void* forwarded_calloc(size_t items, size_t size) { return counted(next.calloc, items, size); }

void* forwarded_memalign(size_t alignment, size_t size) asm("memalign");
void* forwarded_memalign(size_t alignment, size_t size) { return counted(next.memalign, alignment, size); }

void* forwarded_aligned_alloc(size_t alignment, size_t size) asm("aligned_alloc");
void* forwarded_aligned_alloc(size_t alignment, size_t size) { return counted(next.aligned_alloc, alignment, size); }

int forwarded_posix_memalign(void** block, size_t alignment, size_t size) asm("posix_memalign");
int forwarded_posix_memalign(void** block, size_t alignment, size_t size) {
  const int error = is_known(next.posix_memalign) ? next.posix_memalign(block, alignment, size) : ENOMEM;
  if (error == 0) taken(*block);
  return error;
}

void* forwarded_realloc(void* block, size_t size) asm("realloc");
void* forwarded_realloc(void* block, size_t size) {
  if (!is_known(next.realloc)) return nullptr;
  const int64_t before = size_of(block);
  forget_block(Held::heap, block);
  void* const moved = next.realloc(block, size);
  if (moved != nullptr || size == 0) note(size_of(moved) - before);
  if (moved != nullptr) note_block(Held::heap, moved, size, __builtin_return_address(0));
  return moved;
}

void forwarded_free(void* block) asm("free");
void forwarded_free(void* block) {
  if (block == nullptr || !is_known(next.free)) return;
  note(-size_of(block));
  forget_block(Held::heap, block);
  next.free(block);
}
#pragma GCC visibility pop
// NOLINTEND(misc-use-internal-linkage)

}  // namespace trainsoak
