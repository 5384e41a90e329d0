#pragma once

#include <functional>

#include "bench/probes/site_history.hpp"
#include "bench/records/protocol.hpp"

namespace trainsoak {

// What was taken between two points of a run and is still held, of whatever makes up this resource.
using FindSurvivors = std::function<std::vector<Survivor>(const Point& from, const Point& to, Resource)>;

std::vector<Held> held_in(Resource resource);

// The lines behind a leak.
struct LeakSites {
  std::vector<Survivor> survivors;
  Resource resource;
  double grown;  // as it was measured
  double rate;   // the same, in the unit of the check's interval
  std::function<std::string(double share)> rate_in_words;

  // Adds to the check of that leak.
  void describe(Check& check) const;
};

}  // namespace trainsoak
