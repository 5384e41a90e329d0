// cuDNN opens other libraries by name and looks their functions up in those files, past whatever is preloaded.
#include <cstring>

#include "tests/simulator/calls.hpp"

namespace {

// The real cublasLtCreate fails too, for want of a device, but leaks on the way.
int create_no_handle(void** /*handle*/) {
  constexpr int kNotInitialized = 1;
  return kNotInitialized;
}

using CreateProgram = int (*)(void**, const char*, const char*, int, const char* const*, const char* const*);
CreateProgram real_create_program;

// The code would never run, and takes seconds to compile. The tests on the described H100 do compile it.
int create_empty_program(void** program, const char* /*source*/, const char* name) {
  return real_create_program(program, "", name, 0, nullptr, nullptr);
}

}  // namespace

extern "C" void* dlsym(void* library, const char* name) noexcept {
  // No guard of a static's initializer, since an allocator that is starting up may come here twice.
  using Lookup = void* (*)(void*, const char*) noexcept;
  static std::atomic<Lookup> real;
  if (real == nullptr) real = reinterpret_cast<Lookup>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  if (std::strcmp(name, "cublasLtCreate") == 0 && trainsoak::simulator::is_inside_vendor)
    return reinterpret_cast<void*>(create_no_handle);
  if (std::strcmp(name, "nvrtcCreateProgram") == 0 && trainsoak::simulator::is_inside_vendor) {
    real_create_program = reinterpret_cast<CreateProgram>(real.load()(library, name));
    return reinterpret_cast<void*>(create_empty_program);
  }
  [[clang::musttail]] return real.load()(library, name);  // RTLD_NEXT goes by who called
}

// Finding no driver, cuDNN unloads NVRTC and loads it again for each plan. Each load would leak 71 KiB.
extern "C" int dlclose(void* library) noexcept {
  static const auto real = reinterpret_cast<int (*)(void*)>(dlsym(RTLD_NEXT, "dlclose"));
  return trainsoak::simulator::is_inside_vendor ? 0 : real(library);
}
