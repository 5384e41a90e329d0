// What the Python package calls, with the GIL.
#include <algorithm>

#include "bench/probes/guest/python.hpp"
#include "library/call_soak.hpp"
#include "library/python_heap.hpp"

namespace trainsoak {
namespace {

int call_step(void* step) {
  PyObject* const result = PyObject_CallFunction(static_cast<PyObject*>(step), nullptr);
  const bool has_not_run =
      result != nullptr && std::ranges::contains(std::array{&PyCoro_Type, &PyGen_Type, &PyAsyncGen_Type}, result->type);
  Py_DecRef(result);
  if (has_not_run) {
    PyErr_SetString(PyExc_TypeError,
                    "the step gave a coroutine or a generator, whose body has not run; wrap it, as in "
                    "lambda: asyncio.run(step()) or lambda: list(step())");
    return 0;
  }
  // A step that is all C would never notice Ctrl-C.
  return result != nullptr && PyErr_CheckSignals() == 0 ? 1 : 0;
}

void read_python(PythonHeap& heap, Point& point, Tracing& tracing) {
  PyGC_Collect();
  if (tracing.ledger() != nullptr && python::has_torch_on_gpu()) {
    python::ask_torch(*tracing.ledger(), "read_total");
    if (tracing.has_started()) python::ask_torch(*tracing.ledger(), "read_sites");
    kTensorsGauge.set(point, tracing.history().read().tensor_bytes);
  }
  python::treat_small_objects(python::SmallObjects::ignored);
  if (heap.is_counted()) kHeapGauge.set(point, heap.bytes());
  if (tracing.has_started()) python::treat_small_objects(python::SmallObjects::sampled);
  python::allow_reading_frames(tracing.has_started());
}

// How near a leak has come to harming the process, where 1 is time to judge it.
double danger_in(const Table<Point>& points) {
  const auto grown = [&](const Gauge& gauge) {
    return static_cast<double>((points.back().*gauge.high).value_or(0) - (points.front().*gauge.low).value_or(0));
  };
  return std::max({grown(kHeapGauge) / kHarmfulBytes, grown(kRssGauge) / kHarmfulBytes,
                   grown(kTensorsGauge) / kHarmfulBytes, grown(kFilesGauge) / kHarmfulHandles,
                   grown(kThreadsGauge) / kHarmfulHandles});
}

// It has taken more than is left.
bool is_out_of_room(const Table<Point>& points) {
  const auto grown = static_cast<double>(*points.back().rss_high - *points.front().rss_low);
  return grown > kHarmfulBytes && grown > static_cast<double>(available_memory());
}

// Whatever does not pass gets a run twice as long. A failure must come twice, and is traced in between.
bool run_until_judged(CallSoak& soak, double seconds) {
  const auto is_overdue = [&] { return soak.seconds() >= kLongestStretch * seconds; };
  int64_t wanted_steps = kFewestPythonSteps;
  const auto is_long_enough = [&] {
    return soak.seconds() >= seconds && (soak.steps() >= wanted_steps || is_overdue());
  };
  const auto may_judge = [&](int64_t first_step, bool is_confirming, double danger) {
    const bool has_run = is_confirming ? soak.steps() >= wanted_steps || is_overdue() : is_long_enough();
    return is_out_of_room(soak.points()) ||
           (soak.steps() >= first_step + kFewestTracedSteps && (has_run || danger_in(soak.points()) > danger));
  };
  bool has_failed = false;
  for (double danger = 1;; danger = std::max(danger, 1.5 * danger_in(soak.points()))) {
    const int64_t first_step = soak.steps();
    const bool is_confirming = has_failed;
    const auto is_done = [&] { return soak.steps() > first_step && may_judge(first_step, is_confirming, danger); };
    if (!soak.run_until(is_done)) return false;
    const Verdict verdict = soak.leak_verdict();
    has_failed = verdict == Verdict::fail;
    if (verdict == Verdict::pass) {
      if (is_long_enough()) return true;
      continue;
    }
    if (is_out_of_room(soak.points()) || (has_failed ? is_confirming : is_overdue())) return true;
    if (has_failed && !soak.is_tracing()) soak.start_tracing();
    wanted_steps = std::max(2 * soak.steps(), has_failed ? 0 : kFewestPythonSteps);
  }
}

}  // namespace
}  // namespace trainsoak

// Gives the result as JSON, or null with the step's exception set.
// NOLINTNEXTLINE(misc-use-internal-linkage): ctypes finds it by name
extern "C" PyObject* trainsoak_soak_callable(PyObject* step, const char* name, int64_t steps, double seconds) {
  using namespace trainsoak;
  PythonHeap heap;
  const auto read = [&](Point& point, Tracing& tracing) { read_python(heap, point, tracing); };
  CallSoak soak({name, call_step, step, read, heap.is_counted(), true}, steps);
  const bool has_run = steps > 0 ? soak.run_for(seconds) : run_until_judged(soak, seconds);
  std::array<PyObject*, 3> raised{};
  PyErr_Fetch(raised.data(), &raised[1], &raised[2]);
  python::treat_small_objects(python::SmallObjects::ignored);
  python::allow_reading_frames(false);
  if (soak.is_tracing() && soak.ledger() != nullptr && python::has_torch_on_gpu())
    python::ask_torch(*soak.ledger(), "end_history");
  PyErr_Restore(raised[0], raised[1], raised[2]);
  return has_run ? PyUnicode_FromString(to_json(soak.result()).c_str()) : nullptr;
}
