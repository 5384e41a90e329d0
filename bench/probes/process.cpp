#include "bench/probes/process.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "bench/records/hash.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

std::string read_all(const std::string& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

std::optional<int64_t> number_after(std::string_view text, std::string_view key) {
  const size_t found = text.find(key);
  if (found == std::string_view::npos) return std::nullopt;
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t", found + key.size())));
  int64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

std::string build_id(const dl_phdr_info& object) {
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    const auto* const notes = reinterpret_cast<const uint8_t*>(object.dlpi_addr + segment.p_vaddr);
    ElfW(Nhdr) note{};
    for (size_t at = 0; at + sizeof note <= segment.p_memsz;) {
      std::memcpy(&note, notes + at, sizeof note);
      const size_t content = at + sizeof note + round_up(note.n_namesz, 4);
      if (note.n_type == NT_GNU_BUILD_ID)
        return fmt::format("{:02x}", fmt::join(std::span(notes + content, note.n_descsz), ""));
      at = content + round_up(note.n_descsz, 4);
    }
  }
  return {};
}

// conda-forge's libraries have no build id. The start of a file holds its symbols' addresses, which any rebuild moves.
std::string stand_in_id(const fs::path& path) {
  std::string start(1 << 16, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  std::error_code gone;
  return "xxh3:" + hash_text(start + std::to_string(fs::file_size(path, gone)));
}

}  // namespace

std::optional<int64_t> read_number(const std::string& path, std::string_view key) {
  return number_after(read_all(path), key);
}

MemorySample sample_process(pid_t process) {
  const std::string folder = fmt::format("/proc/{}/", process);
  const std::string status = read_all(folder + "status");
  const auto bytes = [&](std::string_view key) { return number_after(status, key).value_or(0) * 1024; };
  std::error_code gone;
  // VmHWM, because ru_maxrss survives exec and would give the parent's peak.
  return {.rss = bytes("\nVmRSS:"),
          .mapped_rss = bytes("\nRssFile:"),
          .peak_rss = bytes("\nVmHWM:"),
          .files = std::distance(fs::directory_iterator(folder + "fd", gone), {}),
          .threads = number_after(status, "\nThreads:").value_or(0)};
}

std::vector<LoadedFile> loaded_files() {
  std::vector<LoadedFile> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* out) {
        std::error_code no_file;  // as for the vDSO
        const fs::path path = fs::canonical(*object->dlpi_name == '\0' ? "/proc/self/exe" : object->dlpi_name, no_file);
        if (no_file) return 0;
        const std::string id = build_id(*object);
        static_cast<std::vector<LoadedFile>*>(out)->push_back({path, id.empty() ? stand_in_id(path) : id});
        return 0;
      },
      &files);
  return files;
}

}  // namespace trainsoak
