#pragma once

#include <sys/types.h>

#include <filesystem>
#include <stdexcept>

#include "bench/base/file_descriptor.hpp"
#include "bench/records/case_spec.hpp"
#include "bench/records/protocol.hpp"

namespace trainsoak {

// The worker has ended, or has refused. This is a result, not an error of ours.
struct WorkerFailure : std::runtime_error {
  WorkerFailure(Status how, const std::string& why) : runtime_error(why), status(how) {}
  Status status;
};

// The loader could not start it.
struct MissingLibrary : WorkerFailure {
  explicit MissingLibrary(const std::string& why) : WorkerFailure(Status::crashed, why) {}
};

struct Launcher {
  std::filesystem::path program{};
  std::map<std::string, std::string> environment{};  // on top of our own
  double compiling_seconds = 0;                      // that it may take on top, until it has run a burst
};

// A child process that dies with this object, and with this program.
class WorkerProcess {
 public:
  enum class Output : uint8_t { to_stderr, captured, inherited };

  WorkerProcess(const Launcher& launcher, const Limits& limits, Output output = Output::to_stderr);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  // Waits for the reply, but no longer than `patience` times the watchdog. Throws WorkerFailure.
  Reply ask(const Request& request, double patience = 1);

  // An idle worker's OpenMP threads spin, and would slow the one whose turn it is.
  void pause() const;
  void resume() const;
  // For work that follows the soak itself.
  void lift_timeout() { limits_.timeout_seconds.reset(); }

  [[nodiscard]] pid_t id() const { return id_; }

 private:
  // Empty once the worker has hung up, or when the time is over.
  std::optional<std::string> read_line(double seconds, bool is_watched);
  void enforce_limits(bool with_memory);
  [[noreturn]] void fail_as_hung(double seconds);
  [[noreturn]] void fail_as_dead(const std::string& place);
  int reap();

  Limits limits_;
  FileDescriptor socket_;
  FileDescriptor captured_;
  pid_t id_ = 0;
  double compiling_seconds_;
  bool has_replied_ = false;
  bool has_hung_up_ = false;
  double seconds_waited_ = 0;
  int64_t oom_kills_at_start_;
  std::string received_;
};

}  // namespace trainsoak
