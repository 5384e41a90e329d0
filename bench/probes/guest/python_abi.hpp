#pragma once

#include <cstdint>
#include <cstdio>

// What we call of CPython 3.10 to 3.14. All are weak, so they are null in a program that is no Python.
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): CPython's names
#pragma GCC visibility push(default)
extern "C" {

struct PyObject {
  intptr_t references;
  PyObject* type;
};

struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject* self, PyObject* arguments);
  int flags;
  const char* help;
};

struct PyMemAllocatorEx {
  void* context;
  void* (*malloc)(void* context, size_t size);
  void* (*calloc)(void* context, size_t items, size_t size);
  void* (*realloc)(void* context, void* block, size_t size);
  void (*free)(void* context, void* block);
};

struct PyObjectArenaAllocator {
  void* context;
  void* (*allocate)(void* context, size_t size);
  void (*free)(void* context, void* arena, size_t size);
};

[[gnu::weak]] extern PyObject PyCode_Type;
[[gnu::weak]] extern PyObject PyAsyncGen_Type;
[[gnu::weak]] extern PyObject PyCoro_Type;
[[gnu::weak]] extern PyObject PyGen_Type;
[[gnu::weak]] extern PyObject PyType_Type;
[[gnu::weak]] extern PyObject* PyExc_TypeError;
[[gnu::weak]] extern PyObject* PyExc_KeyboardInterrupt;

// These need no GIL.
[[gnu::weak]] const char* Py_GetVersion();
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] int Py_AddPendingCall(int (*function)(void*), void* argument);
[[gnu::weak]] int PyGILState_Check();
[[gnu::weak]] const char* PyGILState_GetThisThreadState();
// These only read what never changes.
[[gnu::weak]] int PyCode_Addr2Line(PyObject* code, int offset);
[[gnu::weak]] intptr_t PyUnicode_GetLength(PyObject* text);
[[gnu::weak]] uint32_t PyUnicode_ReadChar(PyObject* text, intptr_t place);

[[gnu::weak]] void Py_DecRef(PyObject* object);
[[gnu::weak]] PyObject* Py_BuildValue(const char* format, ...);
[[gnu::weak]] int PyArg_ParseTuple(PyObject* arguments, const char* format, ...);
[[gnu::weak]] PyObject* PyCFunction_NewEx(PyMethodDef* method, PyObject* self, PyObject* module);
[[gnu::weak]] PyObject* PyDict_GetItemString(PyObject* dictionary, const char* key);
[[gnu::weak]] intptr_t PyDict_Size(PyObject* dictionary);
[[gnu::weak]] int PyErr_CheckSignals();
[[gnu::weak]] void PyErr_Clear();
[[gnu::weak]] int PyErr_ExceptionMatches(PyObject* type);
[[gnu::weak]] void PyErr_SetInterrupt();
[[gnu::weak]] void PyErr_SetString(PyObject* type, const char* message);
[[gnu::weak]] void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
[[gnu::weak]] void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);
[[gnu::weak]] intptr_t PyGC_Collect();
[[gnu::weak]] PyObject* PyImport_GetModuleDict();
[[gnu::weak]] PyObject* PyImport_ImportModule(const char* name);
[[gnu::weak]] PyObject* PyList_GetItem(PyObject* list, intptr_t place);
[[gnu::weak]] intptr_t PyList_Size(PyObject* list);
[[gnu::weak]] void PyMem_GetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] void PyMem_SetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] PyObject* PyModule_GetDict(PyObject* module);
[[gnu::weak]] PyObject* PyObject_CallFunction(PyObject* callable, const char* format, ...);
[[gnu::weak]] void PyObject_GetArenaAllocator(PyObjectArenaAllocator* allocator);
[[gnu::weak]] PyObject* PyObject_GetAttrString(PyObject* object, const char* name);
[[gnu::weak]] int PyObject_IsTrue(PyObject* object);
[[gnu::weak]] void PyObject_SetArenaAllocator(PyObjectArenaAllocator* allocator);
[[gnu::weak]] PyObject* PyUnicode_FromString(const char* text);
[[gnu::weak]] int _PyObject_DebugMallocStats(FILE* out);
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
