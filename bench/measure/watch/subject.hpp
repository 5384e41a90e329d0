#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/base/file_descriptor.hpp"
#include "bench/base/spawn.hpp"

namespace trainsoak {

// Holds back the signals that a program may be sent, from now on and in every thread started later.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // Gives 0 if none comes in that time.
  [[nodiscard]] int wait(double seconds) const;
  [[nodiscard]] const sigset_t& mask_before() const { return before_; }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

// A user's program that we have started.
class Subject {
 public:
  // Throws InputError if it cannot be started.
  explicit Subject(Spawn program);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject();

  // Passes on a signal that came to us alone. One for our whole group, such as Ctrl-C, has reached it already.
  void forward(int signal);
  // Its wait status, once it has ended.
  std::optional<int> reap();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] pid_t witness() const { return witness_; }
  // Of its largest process, which the kernel knows even if no sample saw it.
  [[nodiscard]] int64_t peak_rss_bytes() const { return peak_rss_bytes_; }

 private:
  void replace_witness();

  pid_t id_ = 0;
  pid_t witness_ = 0;  // sleeps in our group with signals held, where those for the whole group pile up
  std::optional<int> status_;
  int64_t peak_rss_bytes_ = 0;
};

// A program that someone else started.
class Stranger {
 public:
  explicit Stranger(pid_t id);

  // Once it has ended. Empty if the kernel will not say.
  [[nodiscard]] std::optional<int> wait_status() const;

 private:
  pid_t id_;
  FileDescriptor handle_;
};

}  // namespace trainsoak
