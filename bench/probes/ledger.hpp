#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace trainsoak {

// Up to `thread`, in the order of Resource, whose header cannot be included beside definitions of malloc.
enum class Held : uint8_t { heap, mapping, device, file, thread, python_object };

// How much of what each call stack of one process has taken is still held. The process writes it with no lock, and
// SiteHistory reads it. It starts as zeros, and only the pages in use take memory.
struct alignas(4096) Ledger {
  static constexpr size_t kMostStacks = 1 << 16;

  using Place = uint32_t;  // in the arena; 0 is none

  struct NativeFrame {
    uint64_t address;  // of the return
    uint32_t slot;     // how far up the thread's stack that address lay
    Place module;      // its path; none for Python's interpreter
    uint64_t offset;   // in the module
  };

  struct PythonFrame {
    Place file;
    Place function;
    int32_t line;
  };

  // Its frames follow it, the innermost first: the native ones, then Python's.
  struct Stack {
    uint64_t fingerprint;
    uint32_t number;
    Held held;
    uint8_t native_frames;
    uint8_t python_frames;
  };

  struct Head {
    std::atomic<uint32_t> stacks;
    std::atomic<uint32_t> arena_bytes;
    std::atomic<int64_t> python_modules;
    std::atomic<int64_t> python_object_bytes;  // the change in what pymalloc has handed out
    std::atomic<int64_t> tensor_bytes;         // what PyTorch has allocated on GPUs
    std::atomic<bool> counts_tensors;
    bool knows_python;
    std::array<char, 14> python_version;  // empty if it is no Python
    Place program;                        // its path
  };

  struct alignas(64) Bucket {
    std::array<std::atomic<uint64_t>, 4> keys;
    std::array<uint64_t, 4> holdings;  // an amount, above a stack's number
  };

  Head head;
  std::array<std::atomic<int64_t>, kMostStacks> amounts;
  std::array<std::atomic<Place>, kMostStacks> stacks;
  // Hash tables.
  std::array<std::atomic<Place>, 2 * kMostStacks> stack_index;
  std::array<std::atomic<Place>, 1 << 15> text_index;
  std::array<Bucket, 1 << 14> samples;
  alignas(8) std::array<char, 60 << 20> arena;
};

}  // namespace trainsoak
