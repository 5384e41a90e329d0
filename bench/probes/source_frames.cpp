#include "bench/probes/source_frames.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <boost/core/demangle.hpp>
#include <filesystem>
#include <ranges>

#include "bench/base/spawn.hpp"

namespace trainsoak {

// GCC's libbacktrace, which lies under std::stacktrace. That class names only frames that it has itself just taken.
namespace libbacktrace {
using OnError = void (*)(void* data, const char* message, int error);
using OnLine = int (*)(void* data, uintptr_t address, const char* file, int line, const char* function);
using OnSymbol = void (*)(void* data, uintptr_t address, const char* name, uintptr_t start, uintptr_t size);
// NOLINTBEGIN(misc-use-internal-linkage): known by their assembler names
void* open(const char* program, int is_threaded, OnError, void* data) asm("__glibcxx_backtrace_create_state");
int find_lines(void* reader, uintptr_t address, OnLine, OnError, void* data) asm("__glibcxx_backtrace_pcinfo");
int find_symbol(void* reader, uintptr_t address, OnSymbol, OnError, void* data) asm("__glibcxx_backtrace_syminfo");
// NOLINTEND(misc-use-internal-linkage)
}  // namespace libbacktrace

namespace {

namespace fs = std::filesystem;
using Owner = SourceFrame::Owner;

constexpr size_t kLongestName = 200;

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// Results are published, and a home folder bears its user's name.
std::string from_working_folder(const fs::path& path) {
  std::error_code gone;
  const fs::path here = fs::current_path(gone);
  const fs::path home = variable("HOME");
  const fs::path whole = (here / path).lexically_normal();
  const bool names_home = is_within(whole, home) && !is_within(here, home);
  return is_within(whole, here) && here.has_relative_path() && !names_home ? whole.lexically_relative(here)
                                                                           : whole.filename();
}

SourceFrame python_frame(const PythonCall& call) {
  SourceFrame frame{.function = call.function, .line = call.line};
  const std::string& path = call.path;
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"}) {
    const size_t at = path.rfind(folder);
    if (at == std::string::npos) continue;
    frame.file = path.substr(path.find('/', at + folder.size() - 1) + 1);
    return frame;
  }
  frame.file = path.starts_with('<') && !path.contains('/') ? path : from_working_folder(path);
  if (path.starts_with("<frozen importlib")) frame.owner = Owner::runtime;
  if (!path.starts_with('<') && !path.contains("/torchinductor_")) frame.owner = Owner::user;
  return frame;
}

// libbacktrace takes any file for the program, and puts it where this program lies.
uint64_t own_base() {
  uint64_t base = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* program, size_t /*size*/, void* out) {
        *static_cast<uint64_t*>(out) = program->dlpi_addr;
        return 1;
      },
      &base);
  return base;
}

void ignore_error(void* /*data*/, const char* /*message*/, int /*error*/) {}

Owner owner_of(const SourceFrame& frame, bool is_program) {
  const auto starts_it = [&](const char* prefix) { return frame.function.starts_with(prefix); };
  if (is_plumbing(frame.module) ||
      std::ranges::any_of(std::array{"std::", "__gnu_cxx::", "operator new", "_start"}, starts_it) ||
      frame.file.contains("/include/c++/"))
    return Owner::runtime;
  if (frame.file.starts_with("/usr/include/")) return Owner::library;
  return is_program || frame.line > 0 ? Owner::user : Owner::library;
}

}  // namespace

std::vector<SourceFrame> python_frames(const std::vector<PythonCall>& calls) {
  std::vector<SourceFrame> frames(std::from_range, std::views::transform(calls, python_frame));
  const auto adopt = [&](auto is_own) {
    for (const auto& [frame, call] : std::views::zip(frames, calls)) {
      if (is_own(frame, call)) frame.owner = Owner::user;
    }
  };
  // A script with no file, as from `python -c`.
  adopt([&](const SourceFrame&, const PythonCall& call) {
    return call.path == calls.back().path && (call.path == "<string>" || call.path == "<stdin>");
  });
  // A program that was installed is the package that its launcher calls.
  const auto is_users = [](const auto& each) {
    return std::get<0>(each).owner == Owner::user && !std::get<1>(each).path.contains("/bin/");
  };
  const auto package =
      std::ranges::find_last_if(calls, [](const PythonCall& call) { return call.path.contains("-packages/"); });
  if (package.empty() || std::ranges::any_of(std::views::zip(frames, calls), is_users)) return frames;
  const fs::path top = *fs::path(frames[package.begin() - calls.begin()].file).begin();
  adopt([&](const SourceFrame& frame, const PythonCall&) { return is_within(frame.file, top); });
  return frames;
}

std::vector<SourceFrame> Symbolizer::frames_of(const NativeCall& call) {
  std::vector<SourceFrame> frames;
  const bool is_ours = whose_ == Of::this_process;
  const auto [entry, is_new] = readers_.try_emplace(is_ours ? "/proc/self/exe" : call.module);
  auto& [file, reader] = *entry;
  // Without its file, it would read this program's.
  if (is_new && access(file.c_str(), R_OK) == 0) reader = libbacktrace::open(file.c_str(), 0, ignore_error, nullptr);
  // One back, since a call that never returns may be the last instruction of its function.
  const uint64_t address = (is_ours || call.address == call.offset ? call.address : own_base() + call.offset) - 1;
  const auto on_line = [](void* out, uintptr_t, const char* source, int line, const char* function) {
    static_cast<std::vector<SourceFrame>*>(out)->push_back(
        {.function = function_title(function), .file = source != nullptr ? source : "", .line = line});
    return 0;
  };
  const auto on_symbol = [](void* out, uintptr_t, const char* name, uintptr_t, uintptr_t) {
    if (name != nullptr) static_cast<SourceFrame*>(out)->function = function_title(name);
  };
  if (reader != nullptr) libbacktrace::find_lines(reader, address, on_line, ignore_error, &frames);
  if (frames.empty()) frames.emplace_back();
  if (reader != nullptr) libbacktrace::find_symbol(reader, address, on_symbol, ignore_error, &frames.back());
  for (SourceFrame& frame : frames) {
    frame.module = fs::path(call.module).filename();
    frame.owner = owner_of(frame, call.is_program);
    if (!frame.file.empty()) frame.file = from_working_folder(frame.file);
  }
  return frames;
}

bool is_plumbing(const std::string& module) {
  constexpr std::array kPrefixes{"libc.so",  "libc-2",       "libpthread", "libstdc++",  "libgcc_s",
                                 "ld-",      "linux-vd",     "libgomp",    "libcuda.so", "libcudart",
                                 "libcupti", "libtrainsoak", "libOpenCL"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return module.starts_with(prefix); });
}

std::string function_title(const char* symbol) {
  if (symbol == nullptr) return {};
  std::string name = std::string_view(symbol).starts_with("_Z") ? boost::core::demangle(symbol) : symbol;
  boost::algorithm::erase_all(name, "(anonymous namespace)::");
  std::string title;
  for (int depth = 0; const char letter : name) {
    if (std::string_view("<([{").contains(letter)) ++depth;
    if (depth == 0) title += letter;
    if (std::string_view(">)]}").contains(letter)) depth = std::max(depth - 1, 0);
  }
  boost::algorithm::erase_all(title, " const");
  title.erase(title.find_last_not_of(' ') + 1);
  // What comes before a space is the type that it returns.
  title.erase(0, title.rfind(' ', title.find("operator")) + 1);
  // All that is left of a lambda.
  boost::algorithm::erase_all(title, "::::operator");
  return title.substr(0, kLongestName);
}

}  // namespace trainsoak
