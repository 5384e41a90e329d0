#include "bench/measure/watch/guardian.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <system_error>
#include <thread>

#include "bench/base/clock.hpp"
#include "bench/base/spawn.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

constexpr const char* kKillAtEndOfInput = "while read -r line; do groups=$line; done; kill -s KILL -- $groups 2>&-";
constexpr double kLongestEnding = 10;

}  // namespace

Guardian::Guardian() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that we can collect them
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  const FileDescriptor input(ends[0]);
  orders_ = FileDescriptor(ends[1]);
  id_ = spawn({.command = {"/bin/sh", "-c", kKillAtEndOfInput}, .in = input.get(), .has_own_session = true});
}

Guardian::~Guardian() {
  orders_ = FileDescriptor();
  waitpid(id_, nullptr, 0);
  const int64_t start = monotonic_ns();
  for (const pid_t group : groups_) {
    while (kill(group, SIGKILL) == 0 && seconds_since(start) < kLongestEnding) {
      if (waitpid(group, nullptr, WNOHANG) <= 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

bool Guardian::guard(std::span<const pid_t> processes) {
  // The number of a group that has ended may go to a stranger's.
  const bool has_lost = std::erase_if(groups_, [](pid_t group) { return kill(group, 0) != 0; }) > 0;
  bool has_new = false;
  for (const pid_t process : processes) {
    const pid_t group = getpgid(process);
    if (group > 1 && getsid(process) != getsid(0)) has_new |= groups_.insert(-group).second;
  }
  if (has_new || has_lost) write_all(orders_.get(), join(groups_, " ") + "\n");
  return has_new;
}

void Guardian::signal(int number) const {
  for (const pid_t group : groups_) kill(group, number);
}

}  // namespace trainsoak
