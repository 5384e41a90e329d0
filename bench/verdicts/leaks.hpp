#pragma once

#include "bench/verdicts/leak_judge.hpp"

namespace trainsoak {

// The leak checks of a worker's case, from its series. `sites` name the culprits, once traced.
std::vector<Check> judge_leaks(const Case& soaked, const Headroom& headroom, const std::vector<Site>& sites = {});

}  // namespace trainsoak
