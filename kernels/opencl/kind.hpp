#pragma once

#include "kernels/backend_kind.hpp"

namespace trainsoak::opencl {

inline constexpr BackendKind kKind{.name = "opencl",
                                   .title = "OpenCL",
                                   .place = BackendKind::Place::other_gpu,
                                   .workers = {{"opencl", "OpenCL"}},
                                   .libraries_title = "CLBlast and no OpenCL driver",
                                   .libraries = {{"libclblast.", LibraryKind::Role::replaceable}},
                                   .drivers = DriverList{"etc/OpenCL/vendors", "*.icd", "OCL_ICD_VENDORS"},
                                   .precisions = {Precision::fp32, Precision::fp16},
                                   .compiling_seconds = 600,
                                   .counter = "buffers",
                                   .counter_title = "OpenCL buffers"};

}  // namespace trainsoak::opencl
