#include "library/divert.hpp"

#include <link.h>
#include <sys/mman.h>

#include <functional>
#include <span>

namespace trainsoak {
namespace {

constexpr uintptr_t kPage = 4096;

// Gives what an entry is to hold, or null to leave it.
using Rewrite = std::function<void*(std::string_view function, void** entry)>;

template <class Value>
Value* at(uintptr_t address) {
  return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr): the loader gives integers
}

void rewrite_object(const dl_phdr_info& object, const Rewrite& rewrite) {
  std::map<int64_t, uintptr_t> dynamic;
  std::pair<uintptr_t, uintptr_t> read_only;
  for (const Elf64_Phdr& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    const uintptr_t start = object.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO) read_only = {start / kPage * kPage, (start + segment.p_memsz) / kPage * kPage};
    // The loader has made the addresses in it absolute only where it could write.
    if (segment.p_type != PT_DYNAMIC || (segment.p_flags & PF_W) == 0) continue;
    for (const auto* entry = at<Elf64_Dyn>(start); entry->d_tag != DT_NULL; ++entry)
      dynamic[entry->d_tag] = entry->d_un.d_ptr;
  }
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    for (const Elf64_Rela& relocation : std::span(at<Elf64_Rela>(dynamic[table]), dynamic[size] / sizeof(Elf64_Rela))) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const Elf64_Sym& symbol = at<Elf64_Sym>(dynamic[DT_SYMTAB])[ELF64_R_SYM(relocation.r_info)];
      const uintptr_t entry = object.dlpi_addr + relocation.r_offset;
      if (symbol.st_shndx != SHN_UNDEF) continue;
      void* const function = rewrite(at<char>(dynamic[DT_STRTAB] + symbol.st_name), at<void*>(entry));
      void* const page = at<void>(entry / kPage * kPage);
      const bool is_guarded = entry >= read_only.first && entry < read_only.second;
      if (function == nullptr || (is_guarded && mprotect(page, kPage, PROT_READ | PROT_WRITE) != 0)) continue;
      *at<void*>(entry) = function;
      if (is_guarded) mprotect(page, kPage, PROT_READ);
    }
  }
}

void rewrite_all(Rewrite rewrite) {
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* each) {
        rewrite_object(*object, *static_cast<Rewrite*>(each));
        return 0;
      },
      &rewrite);
}

}  // namespace

Diversion::Diversion(const std::map<std::string_view, void*>& functions) {
  rewrite_all([&](std::string_view name, void** entry) -> void* {
    const auto found = functions.find(name);
    if (found == functions.end() || *entry == nullptr) return nullptr;
    changes_[entry] = {*entry, found->second};
    return found->second;
  });
}

// A library may have been unloaded meanwhile.
Diversion::~Diversion() {
  rewrite_all([&](std::string_view /*name*/, void** entry) {
    const auto found = changes_.find(entry);
    return found != changes_.end() && *entry == found->second.after ? found->second.before : nullptr;
  });
}

}  // namespace trainsoak
