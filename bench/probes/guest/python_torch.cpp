// Runs torch_memory.py, and puts what it finds into a ledger.
#include <algorithm>

#include "bench/probes/guest/stacks.hpp"

namespace trainsoak::python {
namespace {

constexpr int kTakesTuple = 1;  // METH_VARARGS
constexpr char kSource[] = {
#embed "torch_memory.py"
    , 0};

Ledger* target = nullptr;

PyObject* publish_total(PyObject* /*self*/, PyObject* arguments) {
  long long bytes = 0;
  if (PyArg_ParseTuple(arguments, "L", &bytes) == 0) return nullptr;
  target->head.tensor_bytes = bytes;
  target->head.counts_tensors = true;
  return Py_BuildValue("");
}

PyObject* publish_site(PyObject* /*self*/, PyObject* arguments) {
  long long bytes = 0;
  PyObject* frames = nullptr;
  if (PyArg_ParseTuple(arguments, "LO", &bytes, &frames) == 0) return nullptr;
  std::array<Line, kMostFrames> room{};
  const std::span lines = std::span(room).first(std::clamp<intptr_t>(PyList_Size(frames), 0, kMostFrames));
  for (intptr_t i = 0; Line& line : lines) {
    if (PyArg_ParseTuple(PyList_GetItem(frames, i++), "UUi", &line.file, &line.function, &line.number) == 0)
      return nullptr;
  }
  if (const Ledger::Stack* const stack = given_stack(*target, Held::device, lines))
    target->amounts[stack->number] = bytes;
  return Py_BuildValue("");
}

PyObject* new_globals(const char* name) {
  static PyMethodDef total{"publish_total", publish_total, kTakesTuple, nullptr};
  static PyMethodDef site{"publish_site", publish_site, kTakesTuple, nullptr};
  return Py_BuildValue("{sssNsN}", "__name__", name, total.name, PyCFunction_NewEx(&total, nullptr, nullptr), site.name,
                       PyCFunction_NewEx(&site, nullptr, nullptr));
}

// Null, with no exception, if there is none.
PyObject* attribute(const char* module, const char* name) {
  PyObject* const imported = PyImport_ImportModule(module);
  PyObject* const found = imported != nullptr ? PyObject_GetAttrString(imported, name) : nullptr;
  Py_DecRef(imported);
  PyErr_Clear();
  return found;
}

bool has_worked(PyObject* result) {
  Py_DecRef(result);
  // Ctrl-C is the program's to handle.
  if (result == nullptr && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0) PyErr_SetInterrupt();
  PyErr_Clear();
  return result != nullptr;
}

}  // namespace

bool call(const char* module, const char* function, PyObject* arguments) {
  PyObject* const callable = attribute(module, function);
  const bool worked =
      callable != nullptr && arguments != nullptr && has_worked(PyObject_CallFunction(callable, "O", arguments));
  Py_DecRef(callable);
  Py_DecRef(arguments);
  return worked;
}

bool has_torch_on_gpu() {
  // Through dictionaries, so that no code of Python's runs.
  PyObject* const module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch.cuda");
  PyObject* const names = module != nullptr ? PyModule_GetDict(module) : nullptr;
  PyObject* const is_initialized = names != nullptr ? PyDict_GetItemString(names, "_initialized") : nullptr;
  const bool has_started = is_initialized != nullptr && PyObject_IsTrue(is_initialized) == 1;
  PyErr_Clear();
  return has_started;
}

bool follow_torch(Ledger& ledger) {
  target = &ledger;
  PyObject* const arguments = Py_BuildValue("(N(sN))", attribute("builtins", "exec"), kSource, new_globals("follow"));
  PyErr_Clear();
  return call("_thread", "start_new_thread", arguments);
}

void ask_torch(Ledger& ledger, const char* function) {
  static PyObject* globals = nullptr;
  target = &ledger;
  if (globals == nullptr) call("builtins", "exec", Py_BuildValue("(sO)", kSource, globals = new_globals("ask")));
  if (PyObject* const callable = PyDict_GetItemString(globals, function))
    has_worked(PyObject_CallFunction(callable, nullptr));
}

}  // namespace trainsoak::python
