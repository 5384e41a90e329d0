// Preloaded into a watched program and all that it starts.
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "bench/base/clock.hpp"
#include "bench/probes/board.hpp"
#include "bench/probes/guest/forward_heap.hpp"
#include "bench/probes/guest/python.hpp"
#include "bench/probes/guest/sampler.hpp"

namespace trainsoak {
namespace {

constexpr int64_t kNsBetweenVisits = 50'000'000;
constexpr int64_t kRestsPerCount = 300;  // of small objects, times as long as it took

Board* board = nullptr;
Board::Slot* slot = nullptr;
Ledger* ledger = nullptr;
uint64_t stack = 0;
[[gnu::tls_model("initial-exec")]] thread_local size_t own_place = 0;

// Only the main thread uses these.
[[gnu::tls_model("initial-exec")]] thread_local bool is_main_thread = false;
int64_t next_visit_ns = 0;
int64_t next_count_ns = 0;
std::optional<int64_t> first_count;
bool has_entered_python = false;
bool has_torch = false;

// A forked child starts from 0, since what it inherits is already counted in its parent.
void take_slot() {
  const int error = errno;
  slot = nullptr;
  own_place = 0;
  own_heap_count = nullptr;
  is_main_thread = true;
  sample_into(nullptr);
  if (ledger != nullptr) munmap(std::exchange(ledger, nullptr), sizeof(Ledger));
  if (Board::Slot* const claimed = board->claim(getpid())) {
    claimed->heap.clear();
    claimed->counts_device = false;
    claimed->stack = stack;
    ++claimed->programs;
    slot = claimed;
    sample_into(ledger = board->open_ledger(*claimed));
  }
  errno = error;
}

void after_fork() {
  python::forget_readers();
  first_count.reset();
  // Python has yet to mend its locks.
  next_visit_ns = std::max(next_visit_ns, nanoseconds_on(CLOCK_MONOTONIC_COARSE) + kNsBetweenVisits);
  take_slot();
}

[[gnu::constructor]] void start(int /*count*/, char** words) {
  const int error = errno;
  stack = reinterpret_cast<uint64_t>(words);
  board = Board::join();
  if (board != nullptr) {
    take_slot();
    pthread_atfork(nullptr, nullptr, after_fork);
  }
  errno = error;
}

// After this, Python frees the frames of threads that still run.
PyObject* leave_python(PyObject* /*self*/, PyObject* /*arguments*/) {
  python::allow_reading_frames(false);
  next_visit_ns = INT64_MAX;
  return Py_BuildValue("");
}

// Hearing of every small object's end is much of what the probe costs, so they are sampled only while they grow. Each
// new spell lasts twice as long, so a slow leak is soon sampled throughout.
class SmallObjectSpells {
 public:
  python::SmallObjects after(int64_t bytes, int64_t now_ns) {
    constexpr int64_t kGrowth = 32 << 10;
    if (bytes > least_ + kGrowth) {
      if (now_ns > end_ns_) length_ns_ *= 2;
      end_ns_ = now_ns + length_ns_;
      least_ = bytes;
    }
    least_ = std::min(least_, bytes);
    return now_ns > end_ns_ ? python::SmallObjects::paced : python::SmallObjects::sampled;
  }

 private:
  int64_t least_ = 0;
  int64_t length_ns_ = 1'000'000'000;
  int64_t end_ns_ = 0;
};

void count_small_objects() {
  static constinit SmallObjectSpells spells;
  const int64_t start_ns = monotonic_ns();
  if (start_ns < next_count_ns) return;
  const int64_t start_cpu_ns = thread_cpu_ns();
  python::treat_small_objects(python::SmallObjects::ignored);
  const std::optional<int64_t> bytes = python::small_object_bytes();
  if (bytes) {
    first_count = first_count.value_or(*bytes);
    ledger->head.python_object_bytes = *bytes - *first_count;
  }
  python::treat_small_objects(bytes ? spells.after(*bytes, start_ns) : python::SmallObjects::sampled);
  next_count_ns = start_ns + kRestsPerCount * (thread_cpu_ns() - start_cpu_ns);
}

// Between two instructions of Python's main thread.
int visit_python(void* /*unused*/) {
  static PyMethodDef leave{"trainsoak", leave_python, 1, nullptr};
  if (ledger == nullptr || next_visit_ns == INT64_MAX) return 0;
  // Either may fail inside an eval() that has no builtins, and is then tried again.
  if (!has_entered_python &&
      python::call("atexit", "register", Py_BuildValue("(N)", PyCFunction_NewEx(&leave, nullptr, nullptr)))) {
    has_entered_python = true;
    python::allow_reading_frames(true);
  }
  if (has_entered_python) count_small_objects();
  ledger->head.python_modules = PyDict_Size(PyImport_GetModuleDict());
  has_torch = has_torch || (python::has_torch_on_gpu() && python::follow_torch(*ledger));
  return 0;
}

}  // namespace

void on_heap_change(int64_t bytes) {
  if (slot == nullptr) return;
  slot->heap.add(own_place, bytes);
  own_heap_count = slot->heap.own_count(own_place);
}

void on_sample(int64_t now_ns) {
  if (!is_main_thread || now_ns < next_visit_ns || !python::is_known()) return;
  if (Py_IsInitialized() == 0 || PyGILState_Check() == 0) return;
  next_visit_ns = now_ns + kNsBetweenVisits;
  Py_AddPendingCall(visit_python, nullptr);
}

}  // namespace trainsoak
