// Unwinding takes a hundred times as long as all else in a sample, so each stack is unwound once. It is known again by
// the same return addresses lying in the same places of the thread's stack.
#include "bench/probes/guest/stacks.hpp"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <string_view>
#include <utility>

namespace trainsoak {
namespace {

using Place = Ledger::Place;

constexpr size_t kMostNativeFrames = 48;
constexpr size_t kMostInterpreterFrames = 8;
constexpr size_t kMostProbes = 64;
constexpr uint64_t kDeepestStack = 64 << 20;  // beyond this lies another stack, such as a coroutine's

Place reserve(Ledger& ledger, size_t bytes) {
  bytes = (bytes + 7) / 8 * 8;
  if (ledger.head.arena_bytes + bytes > ledger.arena.size() / 16 * 15) return 0;
  return ledger.head.arena_bytes.fetch_add(bytes) + 8;
}

// The entry of a hash table that `matches`, or else what `make` gives, which is entered.
Place find_or_add(std::span<std::atomic<Place>> index, uint64_t hash, auto matches, auto make) {
  for (size_t probe = 0; probe < kMostProbes; ++probe) {
    std::atomic<Place>& entry = index[(hash + probe * (hash >> 32 | 1)) % index.size()];
    if (Place found = entry; found == 0) {
      const Place made = make();
      entry.compare_exchange_strong(found, made);
      return made;
    }
    if (matches(entry)) return entry;
  }
  return 0;
}

Place keep_text(Ledger& ledger, std::string_view text) {
  uint64_t hash = 0;
  for (const char letter : text) hash = hash * 131 + static_cast<unsigned char>(letter);
  return find_or_add(
      ledger.text_index, mix(hash, 0), [&](Place place) { return text == &ledger.arena[place]; },
      [&] {
        const Place place = reserve(ledger, text.size() + 1);
        if (place != 0) std::ranges::copy(text, &ledger.arena[place]);
        return place;
      });
}

Ledger::PythonFrame keep_line(Ledger& ledger, const python::Line& line) {
  std::array<char, 768> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): as_utf8 fills it
  const Place file = keep_text(ledger, python::as_utf8(line.file, buffer));
  return {file, keep_text(ledger, python::as_utf8(line.function, buffer)), line.number};
}

Ledger::Stack* stack_at(Ledger& ledger, Place place) {
  return place == 0 ? nullptr : reinterpret_cast<Ledger::Stack*>(&ledger.arena[place]);
}

std::span<Ledger::NativeFrame> native_frames_of(Ledger::Stack& stack) {
  return {reinterpret_cast<Ledger::NativeFrame*>(&stack + 1), stack.native_frames};
}

// `line_at` gives each of Python's frames.
Place add_stack(Ledger& ledger, Ledger::Stack head, std::span<const Ledger::NativeFrame> natives, auto line_at) {
  if (ledger.head.stacks >= Ledger::kMostStacks) return 0;
  const Place place =
      reserve(ledger, sizeof head + natives.size_bytes() + head.python_frames * sizeof(Ledger::PythonFrame));
  head.number = ledger.head.stacks++;
  head.native_frames = natives.size();
  if (place == 0 || head.number >= Ledger::kMostStacks) return 0;
  Ledger::Stack& stack = *stack_at(ledger, place) = head;
  auto* const lines =
      reinterpret_cast<Ledger::PythonFrame*>(std::ranges::copy(natives, native_frames_of(stack).data()).out);
  for (size_t i = 0; i < head.python_frames; ++i) lines[i] = keep_line(ledger, line_at(i));
  ledger.stacks[head.number] = place;
  return place;
}

uint64_t word_at(uint64_t address) {
  return *reinterpret_cast<const uint64_t*>(address);  // NOLINT(performance-no-int-to-ptr): the unwinder gives integers
}

struct Unwinding {
  Ledger& ledger;
  uint64_t anchor;
  uint64_t caller;
  bool is_in_python;
  const link_map* interpreter = python::interpreter_code() != nullptr ? module_at(python::interpreter_code()) : nullptr;
  std::array<Ledger::NativeFrame, kMostNativeFrames> frames{};
  size_t count = 0;

  // Gives whether to go on.
  bool add(uint64_t address, uint64_t slot) {
    if (count == 0 && address != caller) return true;
    if (slot - anchor > kDeepestStack || address == 0 || word_at(slot) != address) return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): as above
    const link_map* const module = module_at(reinterpret_cast<const void*>(address - 1));
    if (module == nullptr) return false;
    const bool is_interpreter = is_in_python && module == interpreter;
    // Python's own frames tell the rest.
    if (is_interpreter && count > 0 && (frames[count - 1].module != 0 || count >= kMostInterpreterFrames)) return false;
    const Place path =
        is_interpreter ? 0 : (*module->l_name == '\0' ? ledger.head.program : keep_text(ledger, module->l_name));
    frames[count++] = {address, static_cast<uint32_t>(slot - anchor), path, address - module->l_addr};
    return count < frames.size();
  }

  std::span<const Ledger::NativeFrame> run() {
    if (module_at(reinterpret_cast<const void*>(word_at)) == nullptr) return {};
    _Unwind_Backtrace(
        [](_Unwind_Context* context, void* self) {
          const bool goes_on = static_cast<Unwinding*>(self)->add(_Unwind_GetIP(context), _Unwind_GetCFA(context) - 8);
          return goes_on ? _URC_NO_REASON : _URC_END_OF_STACK;
        },
        this);
    return std::span(frames).first(count);
  }
};

[[gnu::noinline]] Place unwind(Ledger& ledger, Ledger::Stack head, uint64_t anchor, const void* caller,
                               const python::Frames& frames) {
  Unwinding unwinding{ledger, anchor, reinterpret_cast<uint64_t>(caller), frames.size() > 0};
  return add_stack(ledger, head, unwinding.run(), [&](size_t frame) { return frames.line(frame); });
}

// Such a stack may have no room for unwinding.
bool is_on_signal_stack() {
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace

void describe_program(Ledger& ledger) {
  std::array<char, 1024> path{};
  const ssize_t length = readlink("/proc/self/exe", path.data(), path.size());
  ledger.head.program = keep_text(ledger, {path.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))});
  python::describe(ledger.head);
}

[[gnu::noinline]] FoundStack current_stack(Ledger& ledger, Held kind, const void* caller) {
  const auto anchor = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  const python::Frames frames;
  const uint64_t fingerprint =
      mix(mix(mix(frames.hash(), anchor), reinterpret_cast<uint64_t>(caller)), std::to_underlying(kind));
  const auto matches = [&](Place place) {
    Ledger::Stack& stack = *stack_at(ledger, place);
    return stack.fingerprint == fingerprint &&
           std::ranges::all_of(native_frames_of(stack), [&](const Ledger::NativeFrame& frame) {
             return word_at(anchor + frame.slot) == frame.address;
           });
  };
  bool is_new = false;
  const auto make = [&] {
    is_new = true;
    return is_on_signal_stack() ? 0 : unwind(ledger, {fingerprint, 0, kind, 0, frames.size()}, anchor, caller, frames);
  };
  const Place place = find_or_add(ledger.stack_index, fingerprint, matches, make);
  return {stack_at(ledger, place), is_new};
}

const Ledger::Stack* given_stack(Ledger& ledger, Held kind, std::span<const python::Line> lines) {
  uint64_t fingerprint = std::to_underlying(kind);
  for (const python::Line& line : lines) {
    const Ledger::PythonFrame kept = keep_line(ledger, line);
    fingerprint = mix(mix(fingerprint, uint64_t{kept.file} << 32 | kept.function), kept.line);
  }
  const auto matches = [&](Place place) { return stack_at(ledger, place)->fingerprint == fingerprint; };
  const auto make = [&] {
    return add_stack(ledger, {fingerprint, 0, kind, 0, static_cast<uint8_t>(lines.size())}, {},
                     [&](size_t frame) { return lines[frame]; });
  };
  return stack_at(ledger, find_or_add(ledger.stack_index, fingerprint, matches, make));
}

}  // namespace trainsoak
