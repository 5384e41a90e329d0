#pragma once

#include "layers/forward.hpp"

namespace trainsoak {

// From the layer's keys kernel, stride and padding, and dilation if it has that. Its outputs are not yet set.
Window read_window(const ForwardBuilder& net, const Layer& layer, const Value& image);
// With them.
Window slide_window(const ForwardBuilder& net, const Layer& layer, const Value& image);
// The same, within the limits of pooling.
Window pooling_window(const ForwardBuilder& net, const Layer& layer, const Value& image);
std::vector<Key> pooling_keys();

// An image with those sizes of a window.
Value make_image(ForwardBuilder& net, int64_t channels, const Window& window, int Axis::* size = &Axis::output);

}  // namespace trainsoak
