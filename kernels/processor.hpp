#pragma once

#include <cstdint>
#include <string>

namespace trainsoak {

// What tells one host's hardware from another's.
std::string processor_name();
int64_t installed_memory();

}  // namespace trainsoak
