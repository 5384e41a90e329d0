#pragma once

#include <set>

#include "bench/probes/process.hpp"

namespace trainsoak {

// A process and all that descend from it, as seen from outside.
class ProcessTree {
 public:
  struct Member {
    ProcessStatus status{};
    MemorySample memory{};
    int64_t counted_elsewhere = 0;  // pages that it shares with other members

    // Its share of the memory that cannot be dropped: all but the pages of files.
    [[nodiscard]] int64_t held_bytes() const {
      return memory.rss - memory.mapped_rss + memory.swapped - counted_elsewhere;
    }
  };

  // Orphans that come to this process belong to the tree if it `adopts` them, all but `outsiders`.
  ProcessTree(pid_t root, bool adopts, std::set<pid_t> outsiders = {});

  // The members that live now.
  const std::map<pid_t, Member>& sample();
  // The processor time of all that were ever members.
  [[nodiscard]] int64_t ticks() const { return ticks_; }

 private:
  void discover();
  void share_out();

  bool adopts_;
  pid_t root_;
  std::map<pid_t, Member> members_;
  std::set<pid_t> outsiders_;
  int64_t newest_pid_ = -1;
  int64_t ticks_ = 0;
  int64_t next_sharing_ns_ = 0;
};

}  // namespace trainsoak
