#include "kernels/reference/windows.hpp"
#include "layers/ops/common.hpp"
#include "layers/ops/window.hpp"

namespace trainsoak {
namespace {

// Its passes name their tensors as Product does. Padding counts as zeros.
struct AveragePool {
  Pass pass;
  TensorId input;
  TensorId output;
  Window window;
  int64_t channels;

  [[nodiscard]] Flow flow() const { return pass == Pass::forward ? Flow{{input}, {output}} : Flow{{output}, {input}}; }
  [[nodiscard]] Accuracy accuracy() const { return {window.taps()}; }

  void differentiate(BackwardBuilder& backward) const {
    const TensorId gradient = backward.take_gradient(output);
    backward.emit(AveragePool{Pass::data_gradient, backward.new_contribution(input), gradient, window, channels});
  }

  void reference(Machine& m) const {
    std::vector<Real>& x = m[input];
    std::vector<Real>& y = m[output];
    std::ranges::fill(pass == Pass::forward ? y : x, Real());
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      const int64_t first = i / channels / window.output_pixels() * window.input_pixels();
      for (int64_t tap = 0; tap < window.taps(); ++tap) {
        const int64_t source = reference::input_pixel(window, i / channels % window.output_pixels(), tap);
        if (source == reference::kOutside) continue;
        Real& under = x[(first + source) * channels + i % channels];
        (pass == Pass::forward ? y[i] : under) +=
            (pass == Pass::forward ? under : y[i]) / static_cast<double>(window.taps());
      }
    }
  }

  void lower(Lowering& lowering) const {
    const int64_t pixels = window.input_pixels();
    const int64_t batch = lowering.graph().elements(input) / channels / pixels;
    const bool is_global = std::ranges::all_of(
        window.axes, [](const Axis& axis) { return axis.kernel == axis.input && axis.padding == 0; });
    const bool is_forward = pass == Pass::forward;
    lowering.emit([=, this](const Addresses& at) -> Kernel {
      const View source = at(is_forward ? input : output);
      const View result = at(is_forward ? output : input);
      if (!is_global) return fused::PoolWindowMean{{window, batch, channels}, source, result, is_forward};
      if (is_forward) return fused::PoolAverage{source, result, batch, pixels, channels};
      return fused::PoolAverageGradient{source, result, batch, pixels, channels};
    });
  }
};

Value average_pool(ForwardBuilder& net, const Layer& layer, Inputs inputs) {
  const Value x = net.as_image(inputs[0]);
  const Window window = pooling_window(net, layer, x);
  Value y = make_image(net, x.shape.front(), window);
  net.emit(AveragePool{Pass::forward, x.tensor, y.tensor, window, x.shape.front()});
  return y;
}

Value global_average_pool(ForwardBuilder& net, const Layer& /*layer*/, Inputs inputs) {
  const Value x = net.as_image(inputs[0]);
  const auto pixels = static_cast<int>(x.elements() / x.shape.front());
  Window window{.rank = 1};
  window.axes.back() = {.input = pixels, .kernel = pixels};
  Value y = net.make({.shape = {x.shape.front()}, .order = {0}});
  net.emit(AveragePool{Pass::forward, x.tensor, y.tensor, window, x.shape.front()});
  return y;
}

}  // namespace

std::vector<LayerKind> average_pool_kinds() {
  return {{"avg_pool", pooling_keys(), average_pool}, {"global_avg_pool", {}, global_average_pool}};
}

}  // namespace trainsoak
