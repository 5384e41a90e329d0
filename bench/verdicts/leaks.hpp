#pragma once

#include "bench/records/protocol.hpp"

namespace trainsoak {

// What is left for a leak to eat.
struct Headroom {
  double host_bytes = 0;
  double device_bytes = 0;
  double files = 0;
};

// leak.heap, leak.rss, leak.device and leak.handles, from a case's series. `sites` name the culprits, once traced.
std::vector<Check> judge_leaks(const Case& soaked, const Headroom& headroom, const std::vector<Site>& sites = {});

}  // namespace trainsoak
