#pragma once

#include <set>
#include <span>

#include "bench/base/file_descriptor.hpp"

namespace trainsoak {

// Ends a program's process groups when it goes. A shell outside our own group does the killing, so that also happens
// if we are killed.
class Guardian {
 public:
  Guardian();
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  // Waits until they have gone, and with them their memory.
  ~Guardian();

  // Adds the groups of these processes, and gives whether any was new.
  bool guard(std::span<const pid_t> processes);
  void signal(int number) const;
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  FileDescriptor orders_;
  pid_t id_ = 0;
  std::set<pid_t> groups_;  // negative, as kill() takes them
};

}  // namespace trainsoak
