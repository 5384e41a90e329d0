#include "bench/measure/supervise/worker_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <boost/algorithm/string/trim.hpp>
#include <csignal>
#include <fstream>
#include <thread>

#include "bench/base/clock.hpp"
#include "bench/base/interrupt.hpp"
#include "bench/base/spawn.hpp"
#include "bench/base/units.hpp"
#include "bench/probes/host.hpp"
#include "bench/probes/process.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

constexpr int kPollMilliseconds = 100;

// Between fork and exec only system calls are safe.
[[noreturn]] void become_worker(const char* program, const char* name, char** environment, pid_t parent, int socket,
                                int out, int error) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  dup2(error, STDERR_FILENO);
  dup2(out, STDOUT_FILENO);
  socket == kWorkerSocket ? fcntl(socket, F_SETFD, 0) : dup2(socket, kWorkerSocket);
  execle(program, name, nullptr, environment);
  _exit(127);
}

}  // namespace

WorkerProcess::WorkerProcess(const Launcher& launcher, const Limits& limits, Output output)
    : limits_(limits), compiling_seconds_(launcher.compiling_seconds), oom_kills_at_start_(oom_kills()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) < 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  socket_ = FileDescriptor(ends[0]);
  const FileDescriptor workers_end(ends[1]);
  if (output == Output::captured) captured_ = FileDescriptor(memfd_create("worker-output", MFD_CLOEXEC));
  const int error = output == Output::captured ? captured_.get() : STDERR_FILENO;

  std::vector<std::string> entries = environment_with(launcher.environment);
  std::vector<char*> environment = null_terminated(entries);
  const std::string name = launcher.program.filename();  // the loader puts it in its complaints
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) {
    become_worker(launcher.program.c_str(), name.c_str(), environment.data(), parent, ends[1],
                  output == Output::inherited ? STDOUT_FILENO : error, error);
  }
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  // If a leak fills the machine, the kernel is to end this worker and nothing else.
  std::ofstream(std::format("/proc/{}/oom_score_adj", id_)) << 1000;
}

WorkerProcess::~WorkerProcess() { reap(); }

// Asks the worker to leave, by hanging up, and kills it if it does not.
int WorkerProcess::reap() {
  constexpr int kGraceMilliseconds = 2000;
  if (id_ == 0) return 0;
  resume();
  shutdown(socket_.get(), SHUT_WR);
  int status = 0;
  for (int waited = 0; waitpid(id_, &status, WNOHANG) == 0; ++waited) {
    if (waited == kGraceMilliseconds || interrupt_signal() != 0) kill(id_, SIGKILL);
    if (waited == 15 * kGraceMilliseconds) break;  // stuck in a driver, where not even SIGKILL reaches
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  id_ = 0;
  return status;
}

void WorkerProcess::pause() const {
  if (id_ != 0) kill(id_, SIGSTOP);
}

void WorkerProcess::resume() const {
  if (id_ != 0) kill(id_, SIGCONT);
}

Reply WorkerProcess::ask(const Request& request, double patience) {
  enforce_limits(false);
  send_line(socket_.get(), to_line(request));
  const double seconds = patience * limits_.watchdog_seconds + compiling_seconds_;
  if (request.ask == Ask::burst) compiling_seconds_ = 0;
  const std::optional<std::string> line = read_line(seconds, true);
  if (!line && has_hung_up_) fail_as_dead({});
  if (!line) fail_as_hung(seconds);
  Reply reply = read_reply(*line);
  has_replied_ = true;
  if (reply.is_last_word) fail_as_dead(reply.text.value_or(""));
  if (reply.failure) throw WorkerFailure(reply.failure->status, reply.failure->message);
  return reply;
}

std::optional<std::string> WorkerProcess::read_line(double seconds, bool is_watched) {
  size_t end = received_.find('\n');
  for (double waited = 0; end == std::string::npos;) {
    if (has_hung_up_ || waited > seconds) return std::nullopt;
    const int64_t start = monotonic_ns();
    pollfd wanted{socket_.get(), POLLIN, 0};
    const bool is_ready = poll(&wanted, 1, kPollMilliseconds) > 0;
    // Capped, so that time spent suspended counts toward no deadline.
    const double slice = std::min(seconds_since(start), 1.0);
    waited += slice;
    seconds_waited_ += slice;
    if (!is_ready) {
      if (is_watched) enforce_limits(true);
      continue;
    }
    std::array<char, 1 << 14> chunk{};
    const ssize_t size = read(socket_.get(), chunk.data(), chunk.size());
    has_hung_up_ = size <= 0;
    received_.append(chunk.data(), std::max<ssize_t>(size, 0));
    end = received_.find('\n', received_.size() - std::max<ssize_t>(size, 0));
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

void WorkerProcess::enforce_limits(bool with_memory) {
  const auto end = [&](Status status, const std::string& why) {
    if (id_ != 0) kill(id_, SIGKILL);
    throw WorkerFailure(status, why);
  };
  if (interrupt_signal() != 0) end(Status::interrupted, "the run was interrupted");
  if (limits_.timeout_seconds && seconds_waited_ > *limits_.timeout_seconds) {
    end(Status::timeout, "it ran past --timeout " + format_seconds(*limits_.timeout_seconds));
  }
  if (with_memory && limits_.memory_bytes && sample_process(id_).peak_rss > *limits_.memory_bytes) {
    end(Status::out_of_memory,
        "resident memory passed --memory-limit " + format_bytes(static_cast<double>(*limits_.memory_bytes)));
  }
}

void WorkerProcess::fail_as_hung(double seconds) {
  kill(id_, SIGABRT);  // has it say where it is
  const std::optional<std::string> line = read_line(1, false);
  const std::string place = line ? read_reply(*line).text.value_or("") : "";
  kill(id_, SIGKILL);
  throw WorkerFailure(Status::timeout, std::format("it hung: no progress in {}{}", format_seconds(seconds),
                                                   place.empty() ? "" : ", waiting in " + place));
}

void WorkerProcess::fail_as_dead(const std::string& place) {
  const int status = reap();
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && oom_kills() > oom_kills_at_start_) {
    throw WorkerFailure(Status::out_of_memory, "the kernel killed it for want of memory");
  }
  std::string why = how_it_ended(status);
  if (!place.empty()) why += " in " + place;
  std::string said(1000, '\0');
  said.resize(std::max<ssize_t>(pread(captured_.get(), said.data(), said.size(), 0), 0));
  boost::algorithm::trim(said);
  if (!said.empty()) why += ": " + said;
  // The loader exits with 127 for a library or symbol that it lacks, and with 1 for a symbol's version.
  if (WIFEXITED(status) && !has_replied_) throw MissingLibrary(why);
  throw WorkerFailure(Status::crashed, why);
}

}  // namespace trainsoak
