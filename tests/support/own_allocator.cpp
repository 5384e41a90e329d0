// A program's own allocator, whose blocks have no header of glibc's. It never uses memory twice.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

namespace {

constexpr size_t kHeaderWords = 2;
alignas(16) std::array<size_t, size_t{1} << 26> pool;
std::atomic<size_t> words_used;

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): exported under their assembler names
void* own_malloc(size_t size) asm("malloc");
void* own_malloc(size_t size) {
  size_t* const header = &pool.at(words_used.fetch_add(kHeaderWords + (size + 15) / 16 * 2));
  *header = size;
  return header + kHeaderWords;
}

size_t own_usable_size(void* block) asm("malloc_usable_size");
size_t own_usable_size(void* block) { return *(static_cast<size_t*>(block) - kHeaderWords); }

void* own_calloc(size_t items, size_t size) asm("calloc");
void* own_calloc(size_t items, size_t size) { return own_malloc(items * size); }

void* own_realloc(void* block, size_t size) asm("realloc");
void* own_realloc(void* block, size_t size) {
  void* const moved = own_malloc(size);
  if (block != nullptr) std::memcpy(moved, block, std::min(size, own_usable_size(block)));
  return moved;
}

void own_free(void* block) asm("free");
void own_free(void* /*block*/) {}
// NOLINTEND(misc-use-internal-linkage)
