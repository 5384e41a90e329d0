#pragma once

#include "bench/records/result.hpp"

namespace trainsoak {

// Names the hosts and GPUs that are slower than their like, or whose bits differ. Alike means the same hardware, case,
// seed and libraries.
std::vector<Note> compare_nodes(const std::vector<const Case*>& cases);

}  // namespace trainsoak
