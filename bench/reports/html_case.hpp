#pragma once

#include "bench/reports/markup.hpp"
#include "bench/reports/report.hpp"

namespace trainsoak {

// One case's checks, charts and layers. `tracks` are its history.
Markup case_details(const ReportedCase& reported, const std::vector<const Track*>& tracks);

Markup verdict_badge(Verdict verdict);

}  // namespace trainsoak
