// Fully connected layers and convolutions, which are the library's.
#include "layers/ops/product.hpp"

#include "layers/ops/common.hpp"
#include "layers/ops/sweep.hpp"
#include "layers/ops/window.hpp"

namespace trainsoak {
namespace {

// Gives it its weights, and gives how they start.
Initial add_weights(ForwardBuilder& net, Product& op) {
  const ProductShape& shape = op.shape;
  if (shape.in_channels % shape.groups != 0 || shape.out_channels % shape.groups != 0) {
    net.fail(std::format("groups ({}) must divide both the {} input channels and out ({})", shape.groups,
                         op.pass == Pass::forward ? shape.in_channels : shape.out_channels,
                         op.pass == Pass::forward ? shape.out_channels : shape.in_channels));
  }
  Shape stored{shape.out_channels};
  for (const Axis& axis : shape.window.used_axes()) stored.push_back(axis.kernel);
  stored.push_back(shape.in_channels / shape.groups);
  const int64_t fan_in = net.checked_elements(stored) / shape.out_channels;
  Initial initial{.spread = 1 / std::sqrt(static_cast<float>(fan_in))};
  op.weights = net.add_weights("weights", stored, initial);
  return initial;
}

Value add_product(ForwardBuilder& net, const Layer& layer, const ProductShape& shape, const Value& x, const Value& y) {
  Product op{.shape = shape, .input = x.tensor, .output = y.tensor};
  const Initial initial = add_weights(net, op);
  if (layer.flag("bias")) op.bias = net.add_weights("bias", {shape.out_channels}, initial);
  net.describe_as(short_description(shape));
  net.emit(Multiplying{op});
  return y;
}

Value fully_connected(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  if (inputs[0].is_image)
    net.fail(
        std::format("fc needs [features] and gets {}; put flatten or global_avg_pool before it, or give an input of "
                    "[positions, features] \"sequence\": true",
                    inputs[0].title()));
  const Value x = net.laid_out(inputs[0], inputs[0].order_with_last(inputs[0].rank() - 1));
  Value y = x;
  y.shape.back() = layer.integer("out");
  return add_product(net, layer, {net.batch() * x.elements() / x.shape.back(), x.shape.back(), y.shape.back()}, x,
                     net.make(y));
}

Value convolution(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value x = net.as_image(inputs[0]);
  const ProductShape shape{net.batch(), x.shape.front(), layer.integer("out"), layer.integer("groups"),
                           slide_window(net, layer, x)};
  return add_product(net, layer, shape, x, make_image(net, shape.out_channels, shape.window));
}

// The data gradient of the convolution that goes the other way.
Value transposed_convolution(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value x = net.as_image(inputs[0]);
  ProductShape shape{net.batch(), layer.integer("out"), x.shape.front(), layer.integer("groups"),
                     read_window(net, layer, x)};
  for (const auto& [axis, extra] :
       std::views::zip(std::span(shape.window.axes).last(shape.window.rank), net.per_axis("output_padding", x))) {
    const int64_t size = int64_t{axis.input - 1} * axis.stride - int64_t{2} * axis.padding + axis.span() + extra;
    if (extra >= axis.stride) net.fail("output_padding must be under the stride");
    if (size < 1 || size > kLargestSize)
      net.fail(std::format("an output size is {}, and must be from 1 to {}", size, kLargestSize));
    axis.output = std::exchange(axis.input, static_cast<int>(size));
  }
  Value y = make_image(net, shape.in_channels, shape.window, &Axis::input);
  Product op{.pass = Pass::data_gradient, .shape = shape, .input = y.tensor, .output = x.tensor};
  const Initial initial = add_weights(net, op);
  net.describe_as("transposed " +
                  short_description({1, shape.out_channels, shape.in_channels, shape.groups, shape.window}));
  net.emit(Multiplying{op});
  if (!layer.flag("bias")) return y;
  Value bias{net.add_weights("bias", {shape.in_channels}, initial), Shape(y.shape.size(), 1), y.order};
  bias.shape.front() = shape.in_channels;
  bias.is_batched = false;
  return broadcast(net, y, bias, false);
}

}  // namespace

Flow Multiplying::flow() const {
  if (pass == Pass::forward) return {{input, weights, bias}, {output}};
  if (pass == Pass::data_gradient) return {{output, weights}, {input}};
  return {{input, output}, {weights, bias}};
}

Accuracy Multiplying::accuracy() const {
  if (pass == Pass::forward) return {shape.fan_in(), 1};
  if (pass == Pass::data_gradient) return {shape.weight_elements() / shape.in_channels, 1};
  return {shape.output_elements() / shape.out_channels, 1};
}

void Multiplying::differentiate(BackwardBuilder& backward) const {
  Product weight_pass{Pass::weight_gradient, shape, input, kNoTensor, kNoTensor, output};
  if (pass == Pass::forward) {
    weight_pass.output = backward.take_gradient(output, relu ? Activation::relu : Activation::identity, output);
    if (const TensorId result = backward.new_contribution(input); result != kNoTensor)
      backward.emit(Multiplying{{Pass::data_gradient, shape, result, weights, kNoTensor, weight_pass.output}});
  } else {
    weight_pass.input = backward.take_gradient(input);
    if (const TensorId result = backward.new_contribution(output); result != kNoTensor)
      backward.emit(Multiplying{{Pass::forward, shape, weight_pass.input, weights, kNoTensor, result}});
  }
  weight_pass.weights = backward.new_contribution(weights);
  weight_pass.bias = backward.new_contribution(bias);
  backward.emit(Multiplying{weight_pass}, Pass::weight_gradient);
}

void Multiplying::reference(Machine& m) const {
  for (const TensorId result : flow().outputs) {
    if (result == kNoTensor) continue;
    for (int64_t i = 0; Real& value : m[result]) value = product_element(*this, result, i++, m);
  }
}

void Multiplying::lower(Lowering& lowering) const { lowering.call_library(static_cast<const Product&>(*this)); }

std::vector<LayerKind> product_kinds() {
  using enum Key::Form;
  const Key out{"out", size};
  const Key bias{"bias", flag, 1};
  const Key weights{"weights", layer, 0};
  const std::vector<Key> keys{out,
                              {"kernel", per_axis},
                              {"stride", per_axis, 1},
                              {"padding", padding, 0},
                              {"dilation", per_axis, 1},
                              {"groups", size, 1},
                              bias,
                              weights};
  std::vector<LayerKind> kinds{{"fc", {out, bias, weights}, fully_connected},
                               {"conv", keys, convolution},
                               {"conv_transpose", keys, transposed_convolution}};
  kinds.back().keys.push_back({"output_padding", padding, 0});
  return kinds;
}

}  // namespace trainsoak
