// libgcc finds a frame's unwinding rules under the loader's lock, which the program may hold in another thread or have
// lost in a fork. This takes the place of that search, with one that needs no lock, from glibc 2.35.
#include <algorithm>
#include <cstring>

#include "bench/probes/guest/stacks.hpp"

namespace trainsoak {

struct FoundObject {
  uint64_t flags;
  void* start;
  void* end;
  const link_map* module;
  const char* frame_index;  // .eh_frame_hdr
  std::array<uint64_t, 7> reserved;
};

struct Bases {
  const void* text;
  const void* data;
  const void* function;
};

// NOLINTBEGIN(misc-use-internal-linkage): known by their assembler names
[[gnu::weak, gnu::visibility("default")]] int find_object(const void* address,
                                                          FoundObject* found) asm("_dl_find_object");
const void* find_frame_rules(const char* address, Bases* bases) asm("_Unwind_Find_FDE");
// NOLINTEND(misc-use-internal-linkage)

const link_map* module_at(const void* address) {
  FoundObject found{};
  return find_object != nullptr && find_object(address, &found) == 0 ? found.module : nullptr;
}

const void* find_frame_rules(const char* address, Bases* bases) {
  struct Entry {
    int32_t function;
    int32_t rules;
  };
  // The one form that linkers write: version 1, and a sorted table of 4-byte offsets from the index.
  constexpr std::array<char, 4> kHead{1, 0x1B, 0x03, 0x3B};
  FoundObject found{};
  if (find_object(address, &found) != 0 || found.frame_index == nullptr) return nullptr;
  const char* const index = found.frame_index;
  if (std::memcmp(index, kHead.data(), kHead.size()) != 0) return nullptr;
  const std::span table(reinterpret_cast<const Entry*>(index + 12), *reinterpret_cast<const uint32_t*>(index + 8));
  const auto after = std::ranges::upper_bound(table, address - index, {}, &Entry::function);
  if (after == table.begin()) return nullptr;
  const char* const rules = index + std::prev(after)->rules;
  *bases = {nullptr, nullptr, index + std::prev(after)->function};
  const uint32_t length = *reinterpret_cast<const uint32_t*>(rules + 12);
  return address - static_cast<const char*>(bases->function) < length ? rules : nullptr;
}

}  // namespace trainsoak
