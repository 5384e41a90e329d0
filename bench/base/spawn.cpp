#include "bench/base/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <boost/algorithm/string/trim.hpp>
#include <cstring>
#include <system_error>

#include "bench/base/file_descriptor.hpp"
#include "bench/base/small_files.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

std::string variable(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

std::vector<std::string> environment_with(const std::map<std::string, std::string>& settings) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!settings.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : settings) entries.push_back(std::format("{}={}", name, value));
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

pid_t spawn(Spawn what) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const auto& [from, to] : {std::pair{what.in, 0}, {what.out, 1}, {what.error, 2}}) {
    if (from != to) posix_spawn_file_actions_adddup2(&files, from, to);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (what.mask != nullptr) posix_spawnattr_setsigmask(&attributes, what.mask);
  posix_spawnattr_setflags(&attributes, (what.mask != nullptr ? POSIX_SPAWN_SETSIGMASK : 0) |
                                            (what.has_own_session ? POSIX_SPAWN_SETSID : 0));
  std::vector<std::string> environment = environment_with(what.environment);
  pid_t id = 0;
  const int error = posix_spawnp(&id, what.command.at(0).c_str(), &files, &attributes,
                                 null_terminated(what.command).data(), null_terminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + what.command[0]);
  return id;
}

int run_to_end(Spawn what) {
  const pid_t id = spawn(std::move(what));
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

std::string how_it_ended(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return std::format("it exited with status {}", WEXITSTATUS(wait_status));
  return std::format("it was ended by signal {} ({})", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
}

CommandOutput ask_program(const std::vector<std::string>& command) {
  const FileDescriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const FileDescriptor out(memfd_create("out", MFD_CLOEXEC));
  const FileDescriptor error(memfd_create("error", MFD_CLOEXEC));
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGINT);
  int status = 0;
  try {
    status = run_to_end({command, {}, nothing.get(), out.get(), error.get(), &held});
  } catch (const std::system_error& failure) {
    return {.error = failure.what()};
  }
  const auto text = [](const FileDescriptor& file) {
    return boost::algorithm::trim_copy(read_small_file(std::format("/proc/self/fd/{}", file.get())));
  };
  return {status == 0, text(out), text(error)};
}

}  // namespace trainsoak
