// A small "training program" for watch: watched-program FAULT [STEPS]. It prints its steps, and does the same
// however busy the machine is.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <string>
#include <thread>
#include <vector>

namespace {

// Two ways to the allocator that differ only in their callers.
[[gnu::noinline]] void keep_block(std::deque<std::vector<char>>& kept, size_t size) {
  kept.emplace_back(size, 1);  // the leak
}

[[gnu::noinline]] void use_block(std::deque<std::vector<char>>& kept, size_t size) {
  kept.emplace_back(size, 2);
  kept.pop_back();
}

void misbehave(const std::string& fault, int step, std::deque<std::vector<char>>& kept) {
  constexpr size_t kBlock = 32 << 10;
  use_block(kept, kBlock);
  if (fault == "heap" || fault == "crash") keep_block(kept, kBlock);
  if (fault == "bounded" && step < 100) kept.emplace_back(4 * kBlock, 1);
  if (fault == "mapping") std::memset(mmap(nullptr, kBlock, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, kBlock);
  if (fault == "files" && step % 10 == 0) open("/dev/null", O_RDONLY);
  if (void* memory = nullptr; fault == "device")  // under tools/simulate-gpu
    reinterpret_cast<int (*)(void**, size_t)>(dlsym(RTLD_DEFAULT, "cudaMalloc"))(&memory, 1 << 20);
}

}  // namespace

int main(int count, char** words) {
  // Formatting this message is the first call of realloc.
  if (dlopen("libabsent.so", RTLD_NOW) != nullptr || std::strstr(dlerror(), "libabsent.so") == nullptr) return 9;
  std::string fault = words[1];
  const int steps = count > 2 ? std::stoi(words[2]) : 700;
  const std::vector<char> data(40 << 20, 1);
  bool is_worker = false;
  if (fault == "worker" || fault == "sharing") {
    for (int i = 0; i < 3 && !is_worker; ++i) is_worker = fork() == 0;
    if (is_worker && fault == "worker") fault = "heap";
  }
  std::deque<std::vector<char>> kept;
  for (int step = 1; step <= steps; ++step) {
    misbehave(fault, step, kept);
    if (!is_worker) std::printf("step %d\n", step);
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
  }
  if (fault == "crash") std::abort();
  return data.back() - 1;
}
