#include "bench/measure/watch/relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/regex.hpp>
#include <mutex>
#include <ranges>
#include <thread>

#include "bench/base/clock.hpp"
#include "bench/base/file_descriptor.hpp"
#include "bench/base/small_files.hpp"
#include "kernels/text.hpp"
#include "layers/input.hpp"

namespace trainsoak {

struct RelayedStream {
  FileDescriptor ours{};
  FileDescriptor theirs{};
  int destination = -1;
  std::string line{};
  double line_seconds = 0;  // a progress bar's line is ended only by the next
  bool is_in_escape = false;
};

namespace {

constexpr size_t kLongestLine = 4096;

RelayedStream open_stream(int destination, bool as_terminal) {
  std::array<int, 2> ends{};
  termios raw{};
  cfmakeraw(&raw);
  raw.c_cflag |= B38400 | CREAD;
  if ((as_terminal ? openpty(ends.data(), &ends[1], nullptr, &raw, nullptr) : pipe(ends.data())) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot open a pseudo-terminal for --step-regex");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1]), destination};
}

bool is_same_file(int a, int b) {
  struct stat first{};
  struct stat second{};
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

boost::regex compile(const std::string& pattern) {
  try {
    boost::regex compiled(pattern);
    if (compiled.mark_count() > 0) return compiled;
  } catch (const boost::regex_error& error) {
    throw InputError("--step-regex: {}", error.what());
  }
  throw InputError(R"(--step-regex: {:?} has no group; put the step number in brackets, as in 'step (\d+)')", pattern);
}

}  // namespace

struct Relay::State {
  boost::regex pattern;
  std::vector<RelayedStream> streams{};
  FileDescriptor ending{eventfd(0, EFD_CLOEXEC)};
  std::mutex mutex{};  // over the next two
  StepLog steps{};
  std::map<std::string, PrintedLoss> losses{};
  bool has_new_mark = false;
  size_t bytes_since_rest = 0;
  int64_t start_ns = 0;
  std::thread thread{};

  void end_line(RelayedStream& stream) {
    const std::scoped_lock lock(mutex);
    boost::smatch match;
    try {
      if (boost::regex_search(stream.line, match, pattern)) {
        const auto group = std::find_if(match.begin() + 1, match.end(), [](const auto& each) { return each.matched; });
        std::string digits = group == match.end() ? "" : group->str();
        std::erase_if(digits, [](char letter) { return letter == ',' || letter == '_'; });
        if (const auto number = number_after(digits, ""); number >= 0 && number < int64_t{1} << 50)
          has_new_mark |= steps.add(std::max(stream.line_seconds, steps.last().seconds), *number);
      }
    } catch (const std::runtime_error&) {
      stream.line.clear();  // the pattern ran away on this line
    }
    note_losses(stream.line, steps.last().steps, losses);
    stream.line.clear();
  }

  void scan(RelayedStream& stream, std::string_view bytes) {
    const double now = seconds_since(start_ns);
    for (const char byte : bytes) {
      if (byte == '\n' || byte == '\r') {
        stream.is_in_escape = false;
        if (!stream.line.empty()) end_line(stream);
      } else if (byte == '\x1b' || stream.is_in_escape) {
        stream.is_in_escape = std::isalpha(static_cast<unsigned char>(byte)) == 0;  // colours, and moves of the cursor
      } else if (stream.line.size() < kLongestLine) {
        stream.line += byte;
        stream.line_seconds = now;
      }
    }
  }

  // Closing our end has the program's writes fail, as they would have without us.
  void pass_on(RelayedStream& stream) {
    std::array<char, 1 << 14> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    const ssize_t size = read(stream.ours.get(), chunk.data(), chunk.size());
    const std::string_view bytes(chunk.data(), std::max<ssize_t>(size, 0));
    if (bytes.empty() || !write_all(stream.destination, bytes)) stream.ours = FileDescriptor();
    scan(stream, bytes);
    bytes_since_rest += bytes.size();
  }

  // Each time we wake, we take a core from the program. So until the next mark is due its lines may pile up, unless
  // there are enough of them to fill the terminal and hold it up.
  void rest_after_mark() {
    constexpr size_t kSafeBytes = 4096;
    if (!std::exchange(has_new_mark, false) || std::exchange(bytes_since_rest, 0) > kSafeBytes) return;
    std::this_thread::sleep_for(std::chrono::duration<double>(0.8 * StepLog::kLeastSpacing));
  }

  void run() {
    // Whatever outlives the program must not keep us here.
    constexpr int kMostReadsAfterEnd = 256;
    for (int reads_after_end = 0; reads_after_end < kMostReadsAfterEnd;) {
      std::vector wanted(std::from_range, std::views::transform(streams, [](const RelayedStream& each) {
                           return pollfd{each.ours.get(), POLLIN, 0};
                         }));
      wanted.push_back({reads_after_end == 0 ? ending.get() : -1, POLLIN, 0});
      const bool is_open =
          std::ranges::any_of(streams, [](const RelayedStream& stream) { return stream.ours.get() >= 0; });
      if (!is_open || poll(wanted.data(), wanted.size(), reads_after_end == 0 ? -1 : 200) == 0) break;
      for (size_t i = 0; i < streams.size(); ++i) {
        if (wanted[i].revents != 0) pass_on(streams[i]);
      }
      rest_after_mark();
      if (reads_after_end > 0 || wanted.back().revents != 0) ++reads_after_end;
    }
    for (RelayedStream& stream : streams) end_line(stream);
  }
};

Relay::Relay(const std::string& pattern, int out, int error) : state_(new State{compile(pattern)}) {
  state_->streams.push_back(open_stream(out, true));
  // With one destination, one stream keeps the two in order.
  if (!is_same_file(out, error)) state_->streams.push_back(open_stream(error, isatty(error) != 0));
  copy_window_size();
}

Relay::~Relay() { finish(); }

int Relay::program_out() const { return state_->streams.front().theirs.get(); }
int Relay::program_error() const { return state_->streams.back().theirs.get(); }

void Relay::start(int64_t start_ns) {
  for (RelayedStream& stream : state_->streams) stream.theirs = FileDescriptor();
  state_->start_ns = start_ns;
  state_->thread = std::thread(&State::run, state_.get());
}

void Relay::copy_window_size() const {
  for (const RelayedStream& stream : state_->streams) {
    winsize size{.ws_row = 24, .ws_col = 80};
    ioctl(stream.destination, TIOCGWINSZ, &size);
    ioctl(stream.ours.get(), TIOCSWINSZ, &size);
  }
}

void Relay::fill(Recording& recording) const {
  const std::scoped_lock lock(state_->mutex);
  recording.steps = state_->steps;
  recording.losses = state_->losses;
}

std::optional<StepLog::Mark> Relay::last_step() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->steps.empty() ? std::nullopt : std::optional(state_->steps.last());
}

std::optional<StepLog::Mark> Relay::last_mark() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->steps.empty() ? std::nullopt : std::optional(state_->steps.last_mark());
}

std::optional<double> Relay::first_step_seconds() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->steps.empty() ? std::nullopt : std::optional(state_->steps.first().seconds);
}

void Relay::finish() {
  eventfd_write(state_->ending.get(), 1);
  if (state_->thread.joinable()) state_->thread.join();
}

}  // namespace trainsoak
