#pragma once

#include "kernels/backend.hpp"

namespace trainsoak::opencl {

// Of every driver, in the loader's order, and with those that are unfit. Throws Unsupported if there are none.
std::vector<DeviceDescription> list_devices();
std::unique_ptr<Backend> make_backend(int ordinal);
std::map<std::string, std::string> library_versions();

}  // namespace trainsoak::opencl
