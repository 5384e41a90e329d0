// Wraps pymalloc, which serves small objects from arenas of its own.
#include <cstring>

#include "bench/probes/guest/python.hpp"
#include "bench/probes/guest/sampler.hpp"

namespace trainsoak::python {
namespace {

constexpr size_t kLargestSmallObject = 512;  // larger ones go on to malloc
constexpr int kMemoryDomain = 1;
constexpr int kObjectDomain = 2;

[[gnu::always_inline]] inline void* noted(void* block, size_t size, const void* caller) {
  if (size <= kLargestSmallObject && block != nullptr)
    note_block(Held::python_object, block, (size + 15) / 16 * 16, caller);
  return block;
}

// It keeps the context of the allocator that it wraps. Once another has wrapped it, it must stay.
template <int Domain>
void wrap(bool is_wanted) {
  static PyMemAllocatorEx next;
  static bool is_wrapped = false;
  PyMemAllocatorEx ours{
      nullptr,
      [](void* context, size_t size) { return noted(next.malloc(context, size), size, __builtin_return_address(0)); },
      [](void* context, size_t items, size_t size) {
        return noted(next.calloc(context, items, size), items * size, __builtin_return_address(0));
      },
      [](void* context, void* block, size_t size) {
        forget_block(Held::python_object, block);
        return noted(next.realloc(context, block, size), size, __builtin_return_address(0));
      },
      [](void* context, void* block) {
        forget_block(Held::python_object, block);
        next.free(context, block);
      }};
  PyMemAllocatorEx current{};
  PyMem_GetAllocator(Domain, &current);
  if (is_wanted == is_wrapped || (is_wrapped && current.malloc != ours.malloc)) return;
  if (is_wanted) next = current;
  ours.context = next.context;
  PyMem_SetAllocator(Domain, is_wanted ? &ours : &next);
  is_wrapped = is_wanted;
}

// Or an arena would be put down to whichever object happened to need it.
void hide_arenas() {
  static PyObjectArenaAllocator next;
  if (next.allocate != nullptr) return;
  PyObject_GetArenaAllocator(&next);
  PyObjectArenaAllocator ours = next;
  ours.allocate = [](void* context, size_t size) {
    const Unsampled arena;
    return next.allocate(context, size);
  };
  PyObject_SetArenaAllocator(&ours);
}

}  // namespace

void sample_small_objects(bool is_wanted) {
  if (!is_known()) return;
  wrap<kMemoryDomain>(is_wanted);
  wrap<kObjectDomain>(is_wanted);
  if (is_wanted) hide_arenas();
}

std::optional<int64_t> small_object_bytes() {
  static std::array<char, 1 << 14> report;
  const Unsampled own_work;
  FILE* const out = _PyObject_DebugMallocStats != nullptr ? fmemopen(report.data(), report.size() - 1, "w") : nullptr;
  if (out == nullptr) return std::nullopt;
  report.front() = '\0';
  _PyObject_DebugMallocStats(out);
  const char* const line = std::fclose(out) == 0 ? std::strstr(report.data(), "# bytes in allocated blocks") : nullptr;
  if (line == nullptr) return std::nullopt;
  int64_t bytes = 0;
  for (const char letter : std::string_view(line, std::strcspn(line, "\n"))) {
    if (letter >= '0' && letter <= '9') bytes = 10 * bytes + (letter - '0');
  }
  return bytes;
}

}  // namespace trainsoak::python
