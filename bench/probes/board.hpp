#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "bench/probes/heap_counter.hpp"
#include "bench/probes/ledger.hpp"

// Memory that `watch` shares with the probes inside a program. The probes' side needs nothing but libc.
namespace trainsoak {

// Where the board can be opened, and its inode, which tells it from whatever lies there once `watch` has gone.
constexpr const char* kBoardPath = "TRAINSOAK_BOARD";
constexpr const char* kBoardInode = "TRAINSOAK_BOARD_INODE";

// In its file, a ledger for each slot comes after it.
struct alignas(4096) Board {
  static constexpr size_t kSlots = 2048;

  struct Slot {
    // Near the start of the stack, which moves at exec: a program that the probe cannot enter leaves the old value.
    std::atomic<uint64_t> stack;
    std::atomic<uint64_t> programs;  // that have had this slot; each starts a new ledger
    std::atomic<int64_t> device_bytes;
    std::atomic<bool> counts_device;
    HeapCounter heap;
  };

  std::array<std::atomic<pid_t>, kSlots> owners;  // 0 for a free slot
  std::array<Slot, kSlots> slots;

  Slot* find(pid_t process) {
    for (size_t i = 0; i < kSlots; ++i) {
      if (owners[i] == process) return &slots[i];
    }
    return nullptr;
  }

  // Null if the board is full.
  Slot* claim(pid_t process) {
    if (Slot* const own = find(process)) return own;
    for (size_t i = 0; i < kSlots; ++i) {
      if (pid_t free = 0; owners[i].compare_exchange_strong(free, process)) return &slots[i];
    }
    return nullptr;
  }

  static constexpr off_t ledger_offset(size_t slot) {
    return static_cast<off_t>(sizeof(Board) + slot * sizeof(Ledger));
  }

  // Going past `ulimit -f` would end the process.
  static bool may_grow_to(size_t file_bytes) {
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= file_bytes;
  }

  // Null if the file does not reach that far.
  template <class Part>
  static Part* map(int file, off_t offset) {
    struct stat found{};
    if (fstat(file, &found) != 0 || found.st_size < offset + static_cast<off_t>(sizeof(Part))) return nullptr;
    void* const memory = mmap(nullptr, sizeof(Part), PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    if (memory == MAP_FAILED) return nullptr;
    madvise(memory, sizeof(Part), MADV_DONTDUMP);
    return static_cast<Part*>(memory);
  }

  // Null if this process is not being watched.
  static Board* join() {
    const char* const path = std::getenv(kBoardPath);
    const char* const inode = std::getenv(kBoardInode);
    if (path == nullptr || inode == nullptr) return nullptr;
    std::strncpy(file_path.data(), path, file_path.size() - 1);
    file_inode = std::strtoull(inode, nullptr, 10);
    return map_own<Board>(0);
  }

  // Empty, for a process that has joined. Null if there is none to be had.
  Ledger* open_ledger(const Slot& slot) {
    auto* const ledger = map_own<Ledger>(ledger_offset(&slot - slots.data()));
    return ledger != nullptr && madvise(ledger, sizeof(Ledger), MADV_REMOVE) == 0 ? ledger : nullptr;
  }

 private:
  template <class Part>
  static Part* map_own(off_t offset) {
    struct stat found{};
    if (stat(file_path.data(), &found) != 0 || found.st_ino != file_inode) return nullptr;
    const int file = open(file_path.data(), O_RDWR | O_CLOEXEC);
    Part* const part = map<Part>(file, offset);
    close(file);
    return part;
  }

  // A program may change its environment before it forks.
  static inline std::array<char, 64> file_path{};
  static inline uint64_t file_inode = 0;
};

}  // namespace trainsoak
