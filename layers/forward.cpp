#include "layers/forward.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "kernels/sampler.hpp"
#include "layers/input.hpp"
#include "layers/ops/load.hpp"
#include "layers/ops/loss.hpp"
#include "layers/ops/sweep.hpp"

namespace trainsoak {
namespace {

constexpr int kRowBits = 31;  // kernels count pixels in 32-bit integers
constexpr int64_t kSyntheticBatches = 4;
constexpr float kSyntheticLabelNoise = 0.1F;

}  // namespace

ForwardBuilder::ForwardBuilder(const Workload& workload, DataCounts data, Model& model)
    : workload_(workload), model_(model), graph_(model.graph) {
  graph_.layers.resize(workload.layer_count + 2);
  graph_.layers.front() = "input";
  graph_.layers.back() = "loss";
  model.train_set =
      add_set("training", data.train > 0 ? data.train : kSyntheticBatches * workload.batch, data.train == 0);
  if (data.test > 0) model.test_set = add_set("test", data.test, false);
}

StoredSet ForwardBuilder::add_set(const std::string& name, int64_t count, bool is_synthetic) {
  StoredSet set;
  for (const Input& input : workload_.inputs) {
    const Role features = is_synthetic ? Role::samples : Role::pixels;
    set.samples.push_back(add_tensor(name + " samples", {count, checked_elements(input.shape)},
                                     input.vocabulary > 0 ? Role::constant : features));
  }
  set.labels = add_tensor(name + " labels", {count, 1}, Role::constant);
  return set;
}

Step ForwardBuilder::build(const StepShape& shape) {
  const bool tests = shape.kind == StepKind::test;
  step_ = {.batch_size = shape.batch, .trains = shape.kind == StepKind::train, .keeps_logits = tests};
  layer_ = &input_layer_;
  values_.clear();
  for (Source source = -1; const Input& input : workload_.inputs) {
    const size_t rank = input.shape.size();
    note(source--, make({.shape = sample_shape(input, shape.quarters),
                         .order = input.is_image ? channels_last(rank) : plain_order(rank),
                         .is_image = input.is_image,
                         .vocabulary = input.vocabulary}));
  }
  const Value result = add_layers(workload_.layers, values_.at(-1));
  layer_ = &loss_layer_;
  if (!std::ranges::contains(graph_.tensors, Role::parameter, &Tensor::role))
    fail("there is nothing to train; add an fc or conv layer");
  const AddedLoss loss = add_loss(*this, workload_.loss, result);
  if (graph_.steps.empty()) {
    model_.labels = loss.labelling;
    graph_.tensors[model_.train_set.labels].shape.back() = loss.labelling.count();
  }
  if (model_.labels.classes != loss.labelling.classes || model_.labels.width != loss.labelling.width ||
      model_.labels.positions < loss.labelling.positions)
    fail("the labels depend on the input's size");
  step_.logits = loss.logits;
  step_.losses = loss.losses;
  step_.loss_terms = shape.batch * loss.labelling.count();
  add_loads(tests ? model_.test_set : model_.train_set, loss.labels, !tests);
  return std::move(step_);
}

void ForwardBuilder::add_loads(const StoredSet& set, TensorId labels, bool shuffles) {
  const Sampler sampler{
      .seed = model_.seed,
      .stored = graph_.tensors[set.labels].shape.front(),
      .classes = model_.labels.classes,
      .label_noise = graph_.tensors[set.samples.front()].role == Role::pixels ? 0 : kSyntheticLabelNoise,
      .shuffles = shuffles};
  std::vector<Loaded> inputs;
  inputs.reserve(set.samples.size());
  for (Source source = -1; const TensorId stored : set.samples) inputs.push_back({stored, values_.at(source--).tensor});
  step_.operations.insert_range(step_.operations.begin(), load_batch(graph_, sampler, inputs, {set.labels, labels}));
}

void ForwardBuilder::note(Source source, const Value& value) {
  values_[source] = value;
  if (workload_.readers.at(source).size() > 1) shared_.insert(value.tensor);
}

Value ForwardBuilder::add_layers(const std::vector<Layer>& layers, Value x) {
  const Layer* const outer = layer_;
  for (const Layer& layer : layers) x = add_layer(layer);
  layer_ = outer;
  return x;
}

Value ForwardBuilder::add_layer(const Layer& layer) {
  layer_ = &layer;
  describe_as(layer.kind->name);
  std::vector<Value> inputs;
  for (const Source source : layer.inputs) {
    if (!values_.contains(source)) fail("a shortcut cannot read its own body");
    if (inputs.emplace_back(values_[source]).vocabulary > 0 && !layer.kind->takes_ids)
      fail(std::format("{} cannot take ids; put an embedding before it", layer.kind->name));
  }
  Value result = layer.kind->build(*this, layer, inputs);
  note(layer.number, result);
  return result;
}

uint64_t ForwardBuilder::seed() const { return random_bits(model_.seed ^ 0x5A5A0000, layer_->number); }

bool ForwardBuilder::reader_takes_relu() const {
  const std::vector<const LayerKind*>& readers = workload_.readers.at(layer_->number);
  return readers.size() == 1 && readers.front() != nullptr && readers.front()->takes_relu;
}

Value ForwardBuilder::make(Value like) {
  if (like.shape.size() > kMostAxes) fail(std::format("a sample may have at most {} axes", kMostAxes));
  Shape stored{batch()};
  for (const int axis : like.order) stored.push_back(like.shape[axis]);
  std::ignore = checked_elements({stored.begin(), stored.end() - 1}, kRowBits);
  like.tensor = add_tensor("output", stored, like.vocabulary > 0 ? Role::statistic : Role::activation);
  like.is_batched = true;
  like.owes_relu = false;
  return like;
}

TensorId ForwardBuilder::add_tensor(const std::string& name, Shape shape, Role role) {
  std::ignore = checked_elements(shape);
  const auto id = static_cast<TensorId>(graph_.tensors.size());
  graph_.tensors.push_back({name, std::move(shape), role, layer_->number, role == Role::parameter ? id : kNoTensor});
  return id;
}

TensorId ForwardBuilder::add_lasting(const std::string& name, const Shape& shape, Role role, Initial initial) {
  const auto [known, is_new] = lasting_.try_emplace({layer_->number, name});
  if (is_new) {
    initial.tensor = known->second = add_tensor(name, shape, role);
    model_.initial.push_back(std::move(initial));
  }
  if (graph_.tensors[known->second].shape != shape) fail("its " + name + " depend on the input's size");
  return known->second;
}

TensorId ForwardBuilder::add_weights(const std::string& name, const Shape& shape, const Initial& initial) {
  const auto owner = static_cast<Source>(layer_->integer("weights"));
  const auto tied = lasting_.find({owner, name});
  // A bias is tied where both have one.
  if (tied == lasting_.end() && (owner == 0 || name != "weights"))
    return add_lasting(name, shape, Role::parameter, initial);
  if (tied == lasting_.end()) fail("what \"weights\" names has none; name an fc, conv or embedding layer");
  if (graph_.tensors[tied->second].shape != shape) {
    fail(std::format("it needs {} of {}, and those that it names are {}", name, join(shape, " × "),
                     join(graph_.tensors[tied->second].shape, " × ")));
  }
  return lasting_[{layer_->number, name}] = tied->second;
}

Value ForwardBuilder::laid_out(Value x, const AxisOrder& order) {
  const Value source = x;
  x.order = order;
  if (source.is_batched && source.lies_in(order)) return x;
  x = make(x);
  emit_sweeps(*this, {{.sizes = with_batch(*this, x.shape), .a = whole(source), .result = whole(x)}});
  return x;
}

Value ForwardBuilder::as_image(const Value& x) {
  if (x.rank() < 2 || x.rank() > 4) {
    fail(std::format(
        "{} needs [channels, size, ...] and gets {}; put it before any fc or flatten, and give the input its sizes",
        layer_->kind->name, x.title()));
  }
  Value image = laid_out(x, channels_last(x.shape.size()));
  image.is_image = true;
  return image;
}

int ForwardBuilder::axis(const char* key, const Value& x) const {
  const int64_t given = layer_->integer(key);
  if (given < -x.rank() || given >= x.rank())
    fail(std::format("{} is {}, and {} has the axes 0 to {}; the batch is not counted", key, given, x.title(),
                     x.rank() - 1));
  return static_cast<int>(given < 0 ? given + x.rank() : given);
}

Shape ForwardBuilder::per_axis(const char* key, const Value& image) const {
  Shape values = layer_->integers(key);
  const size_t sizes = image.shape.size() - 1;
  if (values.size() != 1 && values.size() != sizes) {
    fail(std::format("{} has {} numbers for an input of {}; give one, or one for each of its {} sizes", key,
                     values.size(), image.title(), sizes));
  }
  values.resize(sizes, values.front());
  return values;
}

int64_t ForwardBuilder::checked_elements(const Shape& shape, int most_bits) const {
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(product, size, &product) || product >= int64_t{1} << most_bits) {
      fail(std::format("a tensor of {} is over the limit of 2^{} {}; lower the batch or the sizes", join(shape, " × "),
                       most_bits, most_bits == kRowBits ? "pixels" : "elements"));
    }
  }
  return product;
}

void ForwardBuilder::fail(const std::string& problem) const {
  throw InputError("{}: {}: {}", workload_.source, layer_->place, problem);
}

}  // namespace trainsoak
