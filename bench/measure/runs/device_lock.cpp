#include <fcntl.h>
#include <sys/stat.h>

#include <thread>

#include "bench/base/hash.hpp"
#include "bench/base/interrupt.hpp"
#include "bench/measure/runs/devices.hpp"
#include "bench/probes/host.hpp"
#include "kernels/cpu/kind.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

FileDescriptor take_device(const Platform& platform, Progress& progress) {
  // Not TMPDIR, which differs from user to user and from job to job.
  const char* const folder = std::getenv("TRAINSOAK_LOCKS");
  const std::string path =
      std::format("{}/trainsoak-{}.lock", folder != nullptr ? folder : "/tmp",
                  platform.is_gpu() ? hash_text(platform.description.uuid) : std::string(cpu::kKind.name));
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
  FileDescriptor file(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  if (file.get() >= 0) fchmod(file.get(), 0666);  // for other users' runs
  if (file.get() < 0) file = FileDescriptor(open(path.c_str(), kFlags));
  if (file.get() < 0)
    throw std::system_error(errno, std::generic_category(),
                            "cannot open " + path + "; set TRAINSOAK_LOCKS to another folder");

  // A byte for each processor, taken in order, so that runs on different ones do not wait for each other.
  bool has_said = false;
  for (const int byte : platform.is_gpu() ? std::vector{0} : allowed_cpus()) {
    flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    while (fcntl(file.get(), F_OFD_SETLK, &range) < 0 && interrupt_signal() == 0) {
      if (errno != EAGAIN && errno != EACCES)
        throw std::system_error(errno, std::generic_category(), "cannot lock " + path);
      if (!std::exchange(has_said, true))
        progress.say(std::format("Waiting for another trainsoak run to finish with {}.", platform.device));
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
  return file;
}

}  // namespace trainsoak
