#include "bench/probes/process.hpp"

#include <link.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "bench/base/hash.hpp"
#include "kernels/geometry.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

std::string build_id(const dl_phdr_info& object) {
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    const auto* const notes = reinterpret_cast<const uint8_t*>(object.dlpi_addr + segment.p_vaddr);
    ElfW(Nhdr) note{};
    for (size_t at = 0; at + sizeof note <= segment.p_memsz;) {
      std::memcpy(&note, notes + at, sizeof note);
      const size_t content = at + sizeof note + round_up(note.n_namesz, 4);
      if (note.n_type == NT_GNU_BUILD_ID) return hexadecimal(std::span(notes + content, note.n_descsz));
      at = content + round_up(note.n_descsz, 4);
    }
  }
  return {};
}

}  // namespace

std::string stand_in_id(const fs::path& path) {
  std::string start(1 << 16, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  std::error_code gone;
  return "xxh3:" + hash_text(start + std::to_string(fs::file_size(path, gone)));
}

MemorySample sample_process(pid_t process) {
  const std::string folder = std::format("/proc/{}/", process);
  const std::string status = read_small_file(folder + "status");
  const auto bytes = [&](std::string_view key) { return number_after(status, key).value_or(0) * 1024; };
  std::error_code gone;
  // VmHWM, because ru_maxrss survives exec and would give the parent's peak.
  return {.rss = bytes("\nVmRSS:"),
          .mapped_rss = bytes("\nRssFile:"),
          .peak_rss = bytes("\nVmHWM:"),
          .swapped = bytes("\nVmSwap:"),
          .files = std::distance(fs::directory_iterator(folder + "fd", gone), {}),
          .threads = number_after(status, "\nThreads:").value_or(0)};
}

std::optional<ProcessStatus> process_status(pid_t process) {
  constexpr int64_t kForkedWithoutExec = 0x40;
  const std::string line = read_small_file(std::format("/proc/{}/stat", process));
  const size_t name_end = line.rfind(')');
  if (name_end == std::string::npos || line.compare(name_end, 3, ") Z") == 0) return std::nullopt;
  std::array<int64_t, 29> fields{};  // numbered as in proc(5)
  for (size_t field = 4, at = name_end + 3; field < fields.size() && at != std::string::npos;
       ++field, at = line.find(' ', at + 1))
    fields.at(field) = number_after(std::string_view(line).substr(at), "").value_or(0);
  const size_t name_start = line.find('(') + 1;
  return ProcessStatus{line.substr(name_start, name_end - name_start), static_cast<pid_t>(fields[4]),
                       (fields[9] & kForkedWithoutExec) != 0, fields[14] + fields[15],
                       static_cast<uint64_t>(fields[28])};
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
