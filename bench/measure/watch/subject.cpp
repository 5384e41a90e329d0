#include "bench/measure/watch/subject.hpp"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cmath>
#include <cstring>
#include <thread>

#include "bench/base/spawn.hpp"
#include "bench/probes/process.hpp"
#include "kernels/text.hpp"
#include "layers/input.hpp"

namespace trainsoak {
namespace {

// Of <linux/pidfd.h>, which is newer than the headers that we build against.
constexpr long kPidfdOpen = 434;
constexpr uint64_t kPidfdInfoExit = 1 << 3;
struct PidfdInfo {
  uint64_t mask = 0;
  std::array<uint32_t, 13> identity{};
  int32_t exit_code = 0;
};

}  // namespace

HeldSignals::HeldSignals() {
  sigemptyset(&held_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD, SIGPIPE}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    // Under nohup it stays ignored, for the program too.
    if (signal != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&held_, signal);
  }
  std::ignore = std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, no exit status is kept
  pthread_sigmask(SIG_BLOCK, &held_, &before_);
}

HeldSignals::~HeldSignals() {
  while (wait(0) != 0) continue;
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

int HeldSignals::wait(double seconds) const {
  const timespec length{static_cast<time_t>(seconds), static_cast<long>(std::fmod(seconds, 1) * 1e9)};
  return std::max(sigtimedwait(&held_, nullptr, &length), 0);
}

Subject::Subject(Spawn program) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that a process whose parent ends stays in sight
  try {
    id_ = spawn(std::move(program));
  } catch (const std::system_error& failure) {
    throw InputError(failure.what());
  }
  replace_witness();
}

Subject::~Subject() {
  kill(witness_, SIGKILL);
  waitpid(witness_, nullptr, 0);
}

void Subject::replace_witness() {
  const pid_t old = std::exchange(witness_, fork());
  if (witness_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (witness_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int file : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(file);
    // Under another name, so that `pkill trainsoak` does not pass for a signal to the group.
    execl("/bin/sleep", "sleep", "1000000000", nullptr);
    _exit(0);
  }
  if (old != 0) kill(old, SIGKILL);
}

void Subject::forward(int signal) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // for a sender that goes from process to process
  const std::string status = read_small_file(std::format("/proc/{}/status", witness_));
  const size_t field = status.find("\nShdPnd:");
  const uint64_t pending = field == std::string::npos ? 0 : std::strtoull(status.c_str() + field + 8, nullptr, 16);
  const bool went_to_group = (pending >> (signal - 1) & 1) != 0;
  if (went_to_group) replace_witness();
  if (!status_ && (!went_to_group || getpgid(id_) != getpgrp())) kill(id_, signal);
}

std::optional<int> Subject::reap() {
  int status = 0;
  rusage usage{};
  for (pid_t ended = 0; (ended = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
    if (ended != id_) continue;
    status_ = status;
    // The figure starts from our own size, and survives exec.
    if (usage.ru_maxrss * 1024 > sample_process(getpid()).peak_rss) peak_rss_bytes_ = usage.ru_maxrss * 1024;
  }
  return status_;
}

Stranger::Stranger(pid_t id) : id_(id), handle_(static_cast<int>(syscall(kPidfdOpen, id, 0))) {}

std::optional<int> Stranger::wait_status() const {
  // Until its parent has collected it, the status is the last field here. Afterwards only the handle has it.
  const std::string line = read_small_file(std::format("/proc/{}/stat", id_));
  const bool may_read = access(std::format("/proc/{}/io", id_).c_str(), R_OK) == 0;  // others are shown a 0
  if (line.contains(") Z ") && may_read) return number_after(line.substr(line.rfind(' ')), "");
  PidfdInfo info{.mask = kPidfdInfoExit};
  const bool is_told =
      ioctl(handle_.get(), _IOWR(0xFF, 11, PidfdInfo), &info) == 0 && (info.mask & kPidfdInfoExit) != 0;
  return is_told ? std::optional(info.exit_code) : std::nullopt;
}

}  // namespace trainsoak
