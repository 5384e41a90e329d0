#pragma once

#include <string>
#include <utility>
#include <vector>

namespace trainsoak {

// Names and JSON texts, from bench/workloads.
const std::vector<std::pair<std::string, std::string>>& built_in_workloads();

}  // namespace trainsoak
