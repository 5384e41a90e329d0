#pragma once

#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <string_view>

namespace trainsoak::opencl {

// Throws OutOfMemory or DeviceError, with the call's name. It knows CLBlast's statuses too.
void check(cl_int status, std::string_view call);

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const noexcept { Release(handle); }
};

using Context = std::unique_ptr<_cl_context, Releaser<clReleaseContext>>;
using Queue = std::unique_ptr<_cl_command_queue, Releaser<clReleaseCommandQueue>>;
using Module = std::unique_ptr<_cl_program, Releaser<clReleaseProgram>>;
using Entry = std::unique_ptr<_cl_kernel, Releaser<clReleaseKernel>>;
using Memory = std::unique_ptr<_cl_mem, Releaser<clReleaseMemObject>>;
using Event = std::unique_ptr<_cl_event, Releaser<clReleaseEvent>>;

// For the calls that give a handle, and their status in a last argument.
template <class Handle, class... Parameters>
Handle create(std::string_view call, typename Handle::pointer (*function)(Parameters...), auto... arguments) {
  cl_int status = CL_SUCCESS;
  Handle made(function(arguments..., &status));
  check(status, call);
  return made;
}

// `query` takes a size, a place and a place for the size that is needed, as the clGet...Info calls end.
std::string text_from(std::string_view call, auto query) {
  size_t size = 0;
  check(query(0, nullptr, &size), call);
  std::string text(size, '\0');
  check(query(size, text.data(), nullptr), call);
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

template <class Value>
Value device_info(cl_device_id device, cl_device_info name) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return text_from("clGetDeviceInfo", [=](auto... rest) { return clGetDeviceInfo(device, name, rest...); });
  } else {
    Value value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some values are handles
    check(clGetDeviceInfo(device, name, sizeof value, static_cast<void*>(&value), nullptr), "clGetDeviceInfo");
    return value;
  }
}

}  // namespace trainsoak::opencl
