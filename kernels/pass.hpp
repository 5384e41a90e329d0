#pragma once

#include <string>

#include "kernels/enum_names.hpp"

namespace trainsoak {

BOOST_DEFINE_ENUM_CLASS(Pass, forward, data_gradient, weight_gradient, update)

// "weight gradient"
std::string title_of(Pass pass);

using TensorId = int;
constexpr TensorId kNoTensor = -1;

}  // namespace trainsoak
