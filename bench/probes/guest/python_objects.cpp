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

// It keeps the context of the allocator that it wraps. Once another has wrapped it, it must stay as it is,
// and this gives false.
template <int Domain>
bool wrap(SmallObjects wanted) {
  const bool is_wanted = wanted != SmallObjects::ignored;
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
  if (is_wrapped && current.malloc != ours.malloc) return false;
  if (!is_wrapped) next = current;
  ours.context = next.context;
  if (wanted == SmallObjects::paced) ours.free = next.free;
  PyMem_SetAllocator(Domain, is_wanted ? &ours : &next);
  is_wrapped = is_wanted;
  return true;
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

void treat_small_objects(SmallObjects wanted) {
  if (!is_known()) return;
  const bool has_memory = wrap<kMemoryDomain>(wanted);
  if (wrap<kObjectDomain>(wanted) && has_memory) sampler::holds_python_objects = wanted == SmallObjects::sampled;
  if (wanted != SmallObjects::ignored) hide_arenas();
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
