// Nearly all samples are taken without the GIL, where CPython's functions for frames would crash. So this reads its
// structures.
#include <sched.h>

#include <algorithm>
#include <cstring>

#include "bench/base/clock.hpp"
#include "bench/probes/guest/stacks.hpp"

namespace trainsoak::python {
namespace {

constexpr int kNone = -1;
constexpr uint8_t kFirstOwnerWithoutCode = 3;  // FRAME_OWNED_BY_CSTACK, or in 3.14 _INTERPRETER

// Offsets on x86-64, from each version's headers.
struct Layout {
  std::string_view version;
  int frame;                               // in PyThreadState
  int frame_in_cframe;                     // if that leads to a _PyCFrame
  int previous, code, instruction, owner;  // in a frame
  int bytecode, file, function;            // in a code object; with no bytecode, the instruction is an index
};

constexpr std::array kLayouts{
    Layout{"3.10.", 24, kNone, 24, 32, 96, kNone, kNone, 104, 112},
    Layout{"3.11.", 56, 8, 48, 32, 56, 69, 184, 112, 120}, Layout{"3.12.", 56, 0, 8, 0, 56, 70, 192, 112, 120},
    Layout{"3.13.", 72, kNone, 8, 0, 56, 70, 200, 112, 120}, Layout{"3.14.", 72, kNone, 8, 0, 56, 74, 208, 112, 120}};

std::string_view version;
const Layout* layout = nullptr;
std::atomic<bool> may_read;
std::atomic<int> readers;

// Once, since Py_GetVersion writes to a buffer of its own.
[[gnu::constructor(101)]] void find_layout() {
  if (Py_GetVersion == nullptr) return;
  version = Py_GetVersion();
  version.remove_suffix(version.size() - std::min(version.find(' '), version.size()));
  // A preview may differ from its release, and a free-threaded build has another header on each object.
  if (version.find_first_not_of("0123456789.+") != std::string_view::npos || PyCode_Type.type != &PyType_Type) return;
  for (const Layout& known : kLayouts) {
    if (version.starts_with(known.version)) layout = &known;
  }
}

template <class Value>
Value field(const void* object, int offset) {
  Value value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(object) + offset, sizeof(Value));
  return value;
}

const char* innermost_frame() {
  const char* const thread = PyGILState_GetThisThreadState();
  const char* const frame = thread != nullptr ? field<const char*>(thread, layout->frame) : nullptr;
  return frame != nullptr && layout->frame_in_cframe != kNone ? field<const char*>(frame, layout->frame_in_cframe)
                                                              : frame;
}

}  // namespace

bool is_known() { return layout != nullptr; }

void describe(Ledger::Head& head) {
  std::copy_n(version.begin(), std::min(version.size(), head.python_version.size() - 1), head.python_version.begin());
  head.knows_python = is_known();
}

const void* interpreter_code() { return reinterpret_cast<const void*>(Py_IsInitialized); }

std::string_view as_utf8(PyObject* text, std::span<char> buffer) {
  size_t size = 0;
  for (intptr_t i = 0, length = PyUnicode_GetLength(text); i < length && size + 4 <= buffer.size(); ++i) {
    uint32_t letter = PyUnicode_ReadChar(text, i);
    if (letter == 0 || letter >> 11 == 0xD800 >> 11) letter = '?';  // a byte that the locale could not decode
    const int more = letter < 0x80 ? 0 : (letter < 0x800 ? 1 : (letter < 0x10000 ? 2 : 3));
    buffer[size++] = static_cast<char>(more == 0 ? letter : 0xFF80 >> more | letter >> 6 * more);
    for (int part = more - 1; part >= 0; --part) buffer[size++] = static_cast<char>(0x80 | (letter >> 6 * part & 0x3F));
  }
  return {buffer.data(), size};
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the first size_ positions are read
Frames::Frames() : is_reading_(may_read) {
  if (!is_reading_) return;
  ++readers;
  if (!may_read || Py_IsInitialized() == 0) return;
  for (const char* frame = innermost_frame(); frame != nullptr && size_ < kMostFrames;
       frame = field<const char*>(frame, layout->previous)) {
    if (layout->owner != kNone && field<uint8_t>(frame, layout->owner) >= kFirstOwnerWithoutCode) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): from 3.14 the low bits are a tag
    auto* const code = reinterpret_cast<PyObject*>(field<uintptr_t>(frame, layout->code) & ~uintptr_t{3});
    if (code == nullptr || code->type != &PyCode_Type || code->references == 0) continue;
    const intptr_t offset = layout->bytecode == kNone ? 2 * field<int>(frame, layout->instruction)
                                                      : field<const char*>(frame, layout->instruction) -
                                                            (reinterpret_cast<const char*>(code) + layout->bytecode);
    if (layout->bytecode != kNone && offset >= 2 * field<intptr_t>(code, sizeof(PyObject))) continue;
    positions_[size_++] = {code, static_cast<int>(std::max<intptr_t>(offset, -1))};
    // A code object's address alone may come again for another.
    hash_ = mix(mix(hash_, reinterpret_cast<uint64_t>(code) + (static_cast<uint64_t>(offset) << 48)),
                field<uint64_t>(code, layout->file) + 3 * field<uint64_t>(code, layout->function));
  }
}

Frames::~Frames() {
  if (is_reading_) --readers;
}

Line Frames::line(size_t frame) const {
  const auto [code, offset] = positions_[frame];
  return {field<PyObject*>(code, layout->file), field<PyObject*>(code, layout->function),
          std::max(PyCode_Addr2Line(code, offset), 0)};
}

void allow_reading_frames(bool is_allowed) {
  may_read = is_allowed && is_known();
  for (const int64_t start = monotonic_ns(); !is_allowed && readers > 0 && seconds_since(start) < 1;) sched_yield();
}

void forget_readers() { readers = 0; }

}  // namespace trainsoak::python
