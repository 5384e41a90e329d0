#pragma once

#include <vector>

namespace trainsoak {

// All take at least one value.
double median(std::vector<double> values);
// A standard deviation that outliers do not move.
double robust_deviation(std::vector<double> values);

// The Hodges–Lehmann centre of paired differences, with the bounds that Wilcoxon's exact signed-rank test gives: each
// is wrong with a chance of at most `error_rate`, and infinite if there are too few differences for that.
struct Estimate {
  double centre = 0;
  double low = 0;
  double high = 0;
};
Estimate signed_rank_estimate(const std::vector<double>& differences, double error_rate);
int fewest_differences(double error_rate);

}  // namespace trainsoak
