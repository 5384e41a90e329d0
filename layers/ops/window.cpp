#include "layers/ops/window.hpp"

#include "kernels/text.hpp"

namespace trainsoak {

Window read_window(const ForwardBuilder& net, const Layer& layer, const Value& image) {
  Window window{.rank = image.rank() - 1};
  const std::span axes = std::span(window.axes).last(window.rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto given = [&](const char* key) { return static_cast<int>(net.per_axis(key, image)[i]); };
    if (image.shape[i + 1] > kLargestSize) net.fail(std::format("an input size is over the limit of {}", kLargestSize));
    axes[i] = {.input = static_cast<int>(image.shape[i + 1]),
               .kernel = given("kernel"),
               .stride = given("stride"),
               .padding = given("padding"),
               .dilation = layer.numbers.contains("dilation") ? given("dilation") : 1};
  }
  return window;
}

Window slide_window(const ForwardBuilder& net, const Layer& layer, const Value& image) {
  Window window = read_window(net, layer, image);
  for (Axis& axis : window.axes) {
    if (axis.span() > axis.padded()) {
      net.fail(std::format(
          "the kernel spans {} and the input {} is only {} with its padding; use a smaller kernel or more padding",
          axis.span(), image.title(), axis.padded()));
    }
    if (axis.positions() > kLargestSize) net.fail(std::format("an output size is over the limit of {}", kLargestSize));
    axis.output = static_cast<int>(axis.positions());
  }
  return window;
}

Window pooling_window(const ForwardBuilder& net, const Layer& layer, const Value& image) {
  const Window window = slide_window(net, layer, image);
  for (const Axis& axis : window.axes) {
    if (axis.padding > axis.kernel / 2) net.fail("padding must be at most half the kernel");
  }
  if (net.checked_elements(net.per_axis("kernel", image)) > kNoWinner)
    net.fail(std::format("the window is over the limit of {} elements", kNoWinner));
  return window;
}

std::vector<Key> pooling_keys() {
  using enum Key::Form;
  return {{"kernel", per_axis}, {"stride", per_axis, {}, "kernel"}, {"padding", padding, 0}};
}

Value make_image(ForwardBuilder& net, int64_t channels, const Window& window, int Axis::* size) {
  Shape shape{channels};
  for (const Axis& axis : window.used_axes()) shape.push_back(axis.*size);
  return net.make({.shape = shape, .order = channels_last(shape.size()), .is_image = true});
}

}  // namespace trainsoak
