#include "layers/ops/loss.hpp"

#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

// Terms of the loss, and the gradient of their mean times the loss scale.
struct Loss {
  TensorId logits;
  TensorId labels;
  TensorId losses;
  TensorId gradient = kNoTensor;

  [[nodiscard]] Flow flow() const { return {{logits, labels}, {losses, gradient}}; }
  void differentiate(BackwardBuilder& backward) { gradient = backward.new_contribution(logits); }
  void reuse_logits(Lowering& lowering) const {
    if (gradient != kNoTensor) lowering.try_in_place(gradient, logits);
  }
};

struct CrossEntropy : Loss {
  int64_t classes;

  [[nodiscard]] Accuracy accuracy() const { return {classes}; }

  void reference(Machine& m) const {
    const int64_t rows = m.graph.elements(labels);
    for (int64_t row = 0; row < rows; ++row) {
      const auto scores = std::span(m[logits]).subspan(row * classes, classes);
      const auto label = static_cast<int64_t>(m[labels][row].value);
      const Real largest = std::ranges::max(scores, {}, &Real::value);
      Real total;
      for (const Real score : scores) total += exp(score - largest);
      m[losses][row] = log(total) + largest - scores[label];
      for (int64_t c = 0; gradient != kNoTensor && c < classes; ++c) {
        const Real error = exp(scores[c] - largest) / total - (c == label ? 1 : 0);
        m[gradient][row * classes + c] = error * (m.loss_scale / static_cast<double>(rows));
      }
    }
  }

  void lower(Lowering& lowering) const {
    reuse_logits(lowering);
    lowering.emit([this, state = lowering.state(), rows = lowering.graph().elements(labels)](const Addresses& at) {
      return fused::CrossEntropy{
          at.as<TrainingState>(state), at(logits), at.as(labels), at.as(losses), at(gradient), rows, classes};
    });
  }
};

// Each of its losses is the sum over a tile of the elements.
struct ElementLoss : Loss {
  bool is_binary;

  [[nodiscard]] static Accuracy accuracy() { return {kTile}; }

  void reference(Machine& m) const {
    const int64_t elements = m.graph.elements(logits);
    std::ranges::fill(m[losses], Real());
    for (int64_t i = 0; i < elements; ++i) {
      const Real x = m[logits][i];
      const Real label = m[labels][i];
      const Real positive = x.value > 0 ? x : Real();
      const Real total = exp(x - positive) + exp(0 - positive);
      m[losses][i / kTile] += is_binary ? positive + log(total) - x * label : (x - label) * (x - label);
      const Real slope = is_binary ? exp(x - positive) / total - label : 2 * (x - label);
      if (gradient != kNoTensor) m[gradient][i] = slope * (m.loss_scale / static_cast<double>(elements));
    }
  }

  void lower(Lowering& lowering) const {
    reuse_logits(lowering);
    lowering.emit([this, state = lowering.state(), elements = lowering.graph().elements(logits)](const Addresses& at) {
      return fused::ElementLoss{
          at.as<TrainingState>(state), at(logits), at.as(labels), at.as(losses), at(gradient), elements, is_binary};
    });
  }
};

}  // namespace

AddedLoss add_loss(ForwardBuilder& net, std::optional<LossKind> kind, const Value& result) {
  const int64_t width = result.is_image ? result.shape.front() : result.shape.back();
  Labelling labelling{kind.value_or(LossKind::cross_entropy), width, result.elements() / width};
  const bool has_classes = labelling.loss == LossKind::cross_entropy;
  if ((!kind && result.rank() > 1) || (has_classes && (width < 2 || width > kLargestSize)) || result.vocabulary > 0) {
    net.fail(
        std::format("the last layer yields {}, and the loss needs [classes] with 2 to {} classes; end with flatten or "
                    "global_avg_pool, then fc, or choose a \"loss\"",
                    result.title(), kLargestSize));
  }
  const Value logits = result.is_image ? net.as_image(result) : net.laid_out(result, plain_order(result.shape.size()));
  if (!has_classes) {
    labelling.classes = labelling.loss == LossKind::binary_cross_entropy ? 2 : 0;
    labelling.width = width;
  }
  const int64_t terms = net.batch() * labelling.count();
  const Loss loss{logits.tensor, net.add_tensor("labels", {net.batch(), labelling.count()}, Role::statistic),
                  net.add_tensor("losses", {has_classes ? terms : divide_up(terms, kTile)}, Role::statistic)};
  has_classes ? net.emit(CrossEntropy{loss, width}) : net.emit(ElementLoss{loss, labelling.classes == 2});
  return {labelling, loss.logits, loss.labels, loss.losses};
}

}  // namespace trainsoak
