#pragma once

#include "kernels/graph.hpp"

namespace trainsoak {

// The products that give the gradients of a and of b, each stored as that side is.
BatchedProduct gradient_of_a(const BatchedProduct& product, TensorId gradient, TensorId result);
BatchedProduct gradient_of_b(const BatchedProduct& product, TensorId gradient, TensorId result);

}  // namespace trainsoak
