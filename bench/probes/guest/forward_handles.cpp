// Passes on the calls that make mappings, files and threads, and reports who made them. It needs nothing but libc.
#include "bench/probes/guest/forward_handles.hpp"

#include <dlfcn.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <sys/syscall.h>

#include <cstdio>

// <unistd.h> would declare the functions that are defined here.
extern "C" long syscall(long, ...) noexcept;

namespace trainsoak {
namespace {

// On x86-64 all of these functions take and return what fits in integer registers, so one signature serves.
using Word = intptr_t;
using Function = Word (*)(Word, Word, Word, Word, Word, Word);

struct Call {
  Word result;
  std::array<Word, 4> arguments;
  const void* caller;

  // NOLINTBEGIN(performance-no-int-to-ptr): see Word
  template <class Pointed>
  [[nodiscard]] const Pointed* pointer(size_t argument) const {
    return reinterpret_cast<const Pointed*>(arguments[argument]);
  }
  [[nodiscard]] FILE* stream() const { return reinterpret_cast<FILE*>(result); }
  // NOLINTEND(performance-no-int-to-ptr)
};

void report_file(const Call& call) {
  if (static_cast<int>(call.result) >= 0) report_held(Held::file, static_cast<int>(call.result), 1, call.caller);
}

template <size_t Argument>
void report_pair(const Call& call) {
  if (static_cast<int>(call.result) != 0) return;
  for (const int file : std::span(call.pointer<int>(Argument), 2)) report_held(Held::file, file, 1, call.caller);
}

void report_copy(const Call& call) {
  const auto command = static_cast<int>(call.arguments[1]);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) report_file(call);
}

void report_stream(const Call& call) {
  if (call.result != 0) report_held(Held::file, fileno(call.stream()), 1, call.caller);
}

// What cannot be written is a file's pages, or only reserved.
void report_mapping(const Call& call) {
  if (call.result != -1 && (call.arguments[2] & PROT_WRITE) != 0)
    report_held(Held::mapping, call.result, call.arguments[1], call.caller);
}

void report_unmapping(const Call& call) { report_held(Held::mapping, call.arguments[0], 0, call.caller); }

// A later thread gets the id of one that has ended.
void report_thread(const Call& call) {
  if (static_cast<int>(call.result) == 0) report_held(Held::thread, *call.pointer<uint64_t>(0), 1, call.caller);
}

// An allocator maps memory while it starts up, when dlsym must not allocate. So until our constructor has run, calls
// that have a system call of their own go straight there.
Word forward(std::atomic<Function>& next, const char* name, long system_call, const std::array<Word, 6>& with) {
  if (next == nullptr && system_call != 0)
    return syscall(system_call, with[0], with[1], with[2], with[3], with[4], with[5]);
  if (next == nullptr) next = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  return next.load()(with[0], with[1], with[2], with[3], with[4], with[5]);
}

}  // namespace

#define TRAINSOAK_HANDLES(EACH)              \
  EACH(open, SYS_open, report_file)          \
  EACH(open64, SYS_open, report_file)        \
  EACH(openat, SYS_openat, report_file)      \
  EACH(openat64, SYS_openat, report_file)    \
  EACH(fcntl, SYS_fcntl, report_copy)        \
  EACH(fcntl64, SYS_fcntl, report_copy)      \
  EACH(shm_open, 0, report_file)             \
  EACH(mkstemp, 0, report_file)              \
  EACH(dup, 0, report_file)                  \
  EACH(socket, 0, report_file)               \
  EACH(accept, 0, report_file)               \
  EACH(accept4, 0, report_file)              \
  EACH(eventfd, 0, report_file)              \
  EACH(epoll_create1, 0, report_file)        \
  EACH(memfd_create, 0, report_file)         \
  EACH(pipe, 0, report_pair<0>)              \
  EACH(pipe2, 0, report_pair<0>)             \
  EACH(socketpair, 0, report_pair<3>)        \
  EACH(fopen, 0, report_stream)              \
  EACH(fopen64, 0, report_stream)            \
  EACH(mmap, SYS_mmap, report_mapping)       \
  EACH(mmap64, SYS_mmap, report_mapping)     \
  EACH(munmap, SYS_munmap, report_unmapping) \
  EACH(pthread_create, 0, report_thread)

// NOLINTBEGIN(misc-use-internal-linkage): exported under their assembler names
#define TRAINSOAK_FORWARD(name, system_call, report)                                                   \
  static constinit std::atomic<Function> next_##name = nullptr;                                        \
  [[gnu::visibility("default")]] Word forwarded_##name(Word, Word, Word, Word, Word, Word) asm(#name); \
  Word forwarded_##name(Word a, Word b, Word c, Word d, Word e, Word f) {                              \
    const Word result = forward(next_##name, #name, system_call, {a, b, c, d, e, f});                  \
    (report)({result, {a, b, c, d}, __builtin_return_address(0)});                                     \
    return result;                                                                                     \
  }
TRAINSOAK_HANDLES(TRAINSOAK_FORWARD)
// NOLINTEND(misc-use-internal-linkage)

namespace {

// All at the start: later, dlsym would wait for the loader's lock, and erase the message of dlerror.
[[gnu::constructor]] void look_up_all() {
#define TRAINSOAK_LOOK_UP(name, system_call, report) next_##name = reinterpret_cast<Function>(dlsym(RTLD_NEXT, #name));
  TRAINSOAK_HANDLES(TRAINSOAK_LOOK_UP)
}

}  // namespace

std::span<const Forwarder> handle_forwarders() {
#define TRAINSOAK_LIST(name, system_call, report) Forwarder{#name, reinterpret_cast<void*>(forwarded_##name)},
  static const std::array all{TRAINSOAK_HANDLES(TRAINSOAK_LIST)};
  return all;
}

}  // namespace trainsoak
