#pragma once

#include <unistd.h>

#include <csignal>
#include <map>
#include <string>
#include <vector>

namespace trainsoak {

// Empty if it is not set.
std::string variable(const char* name);
// Ours, with these set on top, as NAME=VALUE.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& settings);
// For a variable that holds a list with colons between.
inline std::string ahead_of_own(const std::string& first, const char* name) {
  return variable(name).empty() ? first : first + ":" + variable(name);
}
// As exec takes them. They point into `words`.
std::vector<char*> null_terminated(std::vector<std::string>& words);

struct Spawn {
  std::vector<std::string> command{};  // looked for on PATH, and never given to a shell
  std::map<std::string, std::string> environment{};
  int in = STDIN_FILENO;
  int out = STDOUT_FILENO;
  int error = STDERR_FILENO;
  const sigset_t* mask = nullptr;
  bool has_own_session = false;  // and so no terminal, and no Ctrl-C
};
// Both throw std::system_error. The second gives the wait status.
pid_t spawn(Spawn what);
int run_to_end(Spawn what);

// "it exited with status 2"
std::string how_it_ended(int wait_status);

struct CommandOutput {
  bool succeeded = false;
  std::string out{};
  std::string error{};  // or why it could not be started
};
// Runs a helper to its end, beyond the reach of Ctrl-C.
CommandOutput ask_program(const std::vector<std::string>& command);

}  // namespace trainsoak
