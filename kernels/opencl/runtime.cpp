#include "kernels/opencl/runtime.hpp"

#include <clblast_c.h>

#include <map>

#include "kernels/errors.hpp"
#include "kernels/text.hpp"

namespace trainsoak::opencl {

void check(cl_int status, std::string_view call) {
  if (status == CL_SUCCESS) return;
#define TRAINSOAK_NAMED(code) \
  {                           \
    code, #code               \
  }
  static const std::map<cl_int, const char*> names{TRAINSOAK_NAMED(CL_DEVICE_NOT_AVAILABLE),
                                                   TRAINSOAK_NAMED(CL_COMPILER_NOT_AVAILABLE),
                                                   TRAINSOAK_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
                                                   TRAINSOAK_NAMED(CL_OUT_OF_RESOURCES),
                                                   TRAINSOAK_NAMED(CL_OUT_OF_HOST_MEMORY),
                                                   TRAINSOAK_NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
                                                   TRAINSOAK_NAMED(CL_BUILD_PROGRAM_FAILURE),
                                                   TRAINSOAK_NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
                                                   TRAINSOAK_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
                                                   TRAINSOAK_NAMED(CL_INVALID_VALUE),
                                                   TRAINSOAK_NAMED(CL_INVALID_COMMAND_QUEUE),
                                                   TRAINSOAK_NAMED(CL_INVALID_WORK_GROUP_SIZE),
                                                   TRAINSOAK_NAMED(CL_INVALID_OPERATION),
                                                   TRAINSOAK_NAMED(CL_INVALID_BUFFER_SIZE),
                                                   TRAINSOAK_NAMED(CLBlastInvalidLocalMemUsage),
                                                   TRAINSOAK_NAMED(CLBlastNoHalfPrecision),
                                                   TRAINSOAK_NAMED(CLBlastDatabaseError),
                                                   TRAINSOAK_NAMED(CLBlastUnknownError),
                                                   TRAINSOAK_NAMED(CLBlastUnexpectedError)};
#undef TRAINSOAK_NAMED
  const std::string message = std::format("{} failed with status {}{}", call, status,
                                          names.contains(status) ? std::format(" ({})", names.at(status)) : "");
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) throw OutOfMemory(message);
  throw DeviceError(message);
}

}  // namespace trainsoak::opencl
