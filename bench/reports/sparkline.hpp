#pragma once

#include "bench/records/result.hpp"

namespace trainsoak {

// A few lines of block characters: the memory that a case's worst leak check is about, from start to end.
std::vector<std::string> memory_chart(const Case& judged);

}  // namespace trainsoak
