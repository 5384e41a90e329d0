#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "bench/probes/guest/python_abi.hpp"
#include "bench/probes/ledger.hpp"

// The Python that a program may be running.
namespace trainsoak::python {

constexpr size_t kMostFrames = 96;

// From here on, anywhere and with no GIL.

// Whether it is a CPython whose frames we can read.
bool is_known();
void describe(Ledger::Head& head);
// An address inside the interpreter; null if there is none.
const void* interpreter_code();
// As much as fits.
std::string_view as_utf8(PyObject* text, std::span<char> buffer);

struct Line {
  PyObject* file;
  PyObject* function;
  int number;  // 0 for a frame that has none
};

// The calling thread's own frames, the innermost first. They cannot change while it is in a call of ours.
class Frames {
 public:
  Frames();
  Frames(const Frames&) = delete;
  Frames& operator=(const Frames&) = delete;
  ~Frames();

  [[nodiscard]] uint8_t size() const { return size_; }
  [[nodiscard]] uint64_t hash() const { return hash_; }
  [[nodiscard]] Line line(size_t frame) const;

 private:
  struct Position {
    PyObject* code;
    int offset;
  };

  std::array<Position, kMostFrames> positions_;
  uint8_t size_ = 0;
  uint64_t hash_ = 0;
  bool is_reading_;
};

// Frames are empty until this is set. Clearing it waits for the threads that are reading theirs.
void allow_reading_frames(bool is_allowed);
// In a forked child, which has none of those threads.
void forget_readers();

// From here on, with the GIL.

// Those that never reach malloc. When `paced`, they only lead to calls of on_sample, and freeing one costs nothing.
enum class SmallObjects : uint8_t { ignored, paced, sampled };
void treat_small_objects(SmallObjects wanted);
// Their live bytes. Empty while they are being sampled, or where Python does not use pymalloc.
std::optional<int64_t> small_object_bytes();

// Calls a function of a module, and gives whether that worked. It takes over `arguments`, a tuple.
bool call(const char* module, const char* function, PyObject* arguments);

bool has_torch_on_gpu();
// Has a thread of Python's keep the ledger's tensors up to date, and gives whether that started.
bool follow_torch(Ledger& ledger);
// Calls a function of torch_memory.py, which writes to the ledger.
void ask_torch(Ledger& ledger, const char* function);

}  // namespace trainsoak::python
