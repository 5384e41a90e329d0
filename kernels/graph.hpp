#pragma once

#include <string>
#include <variant>
#include <vector>

#include "kernels/arithmetic.hpp"
#include "kernels/enum_names.hpp"
#include "kernels/geometry.hpp"
#include "kernels/sampler.hpp"

// Training steps as plain data. Activations are channels-last, so flattening is no operation.
namespace trainsoak {

BOOST_DEFINE_ENUM_CLASS(Pass, forward, data_gradient, weight_gradient, update)

// "weight gradient"
std::string title_of(Pass pass);

using TensorId = int;
constexpr TensorId kNoTensor = -1;

enum class Role : uint8_t {
  // Live within a step:
  activation,  // in the precision's type
  statistic,   // fp32
  winners,     // pooling taps
  gradient,    // of a parameter
  // Kept between steps:
  parameter,
  moment,
  constant,  // fp32 that no optimizer touches: labels and running statistics
  samples,   // in the precision's type
  pixels,    // bytes
};

struct Tensor {
  std::string name;
  int64_t elements = 0;
  Role role = Role::activation;
  int layer = 0;
  TensorId parameter = kNoTensor;  // whose layout a parameter, gradient or moment has

  [[nodiscard]] bool persists() const { return role >= Role::parameter; }
};

struct LoadBatch {
  TensorId samples = kNoTensor;
  TensorId sample_labels = kNoTensor;
  TensorId batch = kNoTensor;
  TensorId labels = kNoTensor;
  Sampler sampler{};
  int64_t batch_size = 0;
  int64_t sample_elements = 0;  // taken from the start of each stored sample
  int64_t stored_elements = 0;
};

// One pass of a convolution or fully connected layer. In a gradient pass `output`, and whatever the pass computes,
// are the gradients of the tensors so named.
struct Product {
  Pass pass = Pass::forward;
  ProductShape shape{};
  TensorId input = kNoTensor;
  TensorId weights = kNoTensor;
  TensorId bias = kNoTensor;
  TensorId output = kNoTensor;
  bool relu = false;
  bool channels_first = false;  // only for timing the library in that layout, with no bias
};

// output = activation(input + addend)
struct Pointwise {
  TensorId input = kNoTensor;
  TensorId addend = kNoTensor;
  TensorId output = kNoTensor;
  Activation activation = Activation::identity;
};

// result = (gradient + addend) × activation′(saved), where ReLU saves its output and GELU its input.
struct PointwiseGradient {
  TensorId gradient = kNoTensor;
  TensorId addend = kNoTensor;
  TensorId saved = kNoTensor;
  TensorId result = kNoTensor;
  Activation activation = Activation::identity;
};

// output = relu(batch_norm(input) + addend)
struct Normalize {
  TensorId input = kNoTensor;
  TensorId scale = kNoTensor;
  TensorId shift = kNoTensor;
  TensorId running_mean = kNoTensor;
  TensorId running_variance = kNoTensor;
  TensorId statistics = kNoTensor;  // [mean, 1 / deviation, gain, offset][channel]
  TensorId addend = kNoTensor;
  TensorId output = kNoTensor;
  int64_t channels = 0;
  bool relu = false;
  bool training = true;
};

struct NormalizeGradient {
  TensorId input = kNoTensor;
  TensorId statistics = kNoTensor;
  TensorId gradient = kNoTensor;
  TensorId result = kNoTensor;
  TensorId scale_gradient = kNoTensor;
  TensorId shift_gradient = kNoTensor;
  int64_t channels = 0;
  bool relu = false;
};

// The passes of pooling name their tensors as Product does.
struct MaxPool {
  Pass pass = Pass::forward;
  TensorId input = kNoTensor;
  TensorId winners = kNoTensor;
  TensorId output = kNoTensor;
  Window window{};
  int64_t channels = 0;
  bool relu = false;  // commutes with the maximum, and is cheaper on the smaller side
};

struct AveragePool {
  Pass pass = Pass::forward;
  TensorId input = kNoTensor;
  TensorId output = kNoTensor;
  int64_t pixels = 0;
  int64_t channels = 0;
};

// Cross-entropy of each sample, and the gradient of their mean times the loss scale.
struct Loss {
  TensorId logits = kNoTensor;
  TensorId labels = kNoTensor;
  TensorId losses = kNoTensor;
  TensorId gradient = kNoTensor;
  int64_t classes = 0;
};

// Stands after the last use of the parameter in its step. A back end may put it off.
struct Update {
  TensorId parameter = kNoTensor;
  TensorId gradient = kNoTensor;
  TensorId first_moment = kNoTensor;
  TensorId second_moment = kNoTensor;
};

struct Operation {
  int layer = 0;
  std::variant<LoadBatch, Product, Pointwise, PointwiseGradient, Normalize, NormalizeGradient, MaxPool, AveragePool,
               Loss, Update>
      what{};

  [[nodiscard]] Pass pass() const;
  [[nodiscard]] std::vector<TensorId> inputs() const;
  [[nodiscard]] std::vector<TensorId> outputs() const;
};

struct Step {
  std::vector<Operation> operations{};
  int64_t batch_size = 0;
  TensorId logits = kNoTensor;
  TensorId losses = kNoTensor;
  bool trains = true;
  bool keeps_logits = false;  // they can be read after the step

  // Of the convolutions and fully connected layers.
  [[nodiscard]] double flops() const;
};

// Steps that share parameters and optimizer state, such as one for each batch size.
struct Graph {
  std::vector<Tensor> tensors{};
  std::vector<Step> steps{};
  std::vector<std::string> layers{};  // descriptions, from "input" to "loss"
  Optimizer optimizer{};

  [[nodiscard]] int64_t elements(TensorId tensor) const { return tensors.at(tensor).elements; }
  // "layer 7, conv 3×3 256→256"
  [[nodiscard]] std::string layer_title(int layer) const;
  // "weights of layer 7, conv 3×3 256→256"
  [[nodiscard]] std::string tensor_title(TensorId tensor) const;
};

}  // namespace trainsoak
