#pragma once

#include <map>

#include "kernels/graph.hpp"
#include "kernels/reference/real.hpp"

// What every operation means, in double precision and plain loops. It shares no arithmetic with the back ends.
namespace trainsoak::reference {

struct Machine {
  const Graph& graph;
  std::map<TensorId, std::vector<Real>> values{};
  int64_t samples_seen = 0;
  int64_t updates = 0;
  double loss_scale = 1;

  // Zeros on first use.
  std::vector<Real>& operator[](TensorId tensor);

  void run(const Operation& operation);
  // Gives the mean loss.
  double run(const Step& step);
};

// One element of one of a product's results, so that a large one can be sampled.
Real product_element(const Product& product, TensorId result, int64_t index, Machine& machine);
// The most terms that are added up for one element of the operation's results.
int64_t reduction_length(const Operation& operation, const Graph& graph);

}  // namespace trainsoak::reference
