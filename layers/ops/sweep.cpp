#include "layers/ops/sweep.hpp"

#include <numeric>

#include "kernels/errors.hpp"
#include "layers/ops/common.hpp"

namespace trainsoak {
namespace {

constexpr int64_t kRowsWorthParts = 64;

// One axis of a sweep, with the strides of a, b and the result.
struct Run {
  int64_t size;
  std::array<int64_t, 3> strides;

  [[nodiscard]] bool is_summed() const { return strides[2] == 0; }
};

int64_t stride_of(const Access& access, size_t axis) { return access.tensor == kNoTensor ? 0 : access.strides[axis]; }

// As few as will do. The summed ones come first, and within both kinds the innermost.
std::vector<Run> runs_of(const TensorSweep& sweep) {
  std::vector<Run> axes;
  for (size_t axis = 0; axis < sweep.sizes.size(); ++axis) {
    if (sweep.sizes[axis] > 1)
      axes.push_back(
          {sweep.sizes[axis], {stride_of(sweep.a, axis), stride_of(sweep.b, axis), stride_of(sweep.result, axis)}});
  }
  std::ranges::sort(axes, {},
                    [](const Run& run) { return std::tuple(run.strides[2], run.strides[0], run.strides[1]); });
  std::vector<Run> runs;
  for (const Run& axis : axes) {
    const auto goes_on = [&](int64_t inner, int64_t outer) { return outer == inner * runs.back().size; };
    if (!runs.empty() && std::ranges::equal(runs.back().strides, axis.strides, goes_on)) {
      runs.back().size *= axis.size;
    } else {
      runs.push_back(axis);
    }
  }
  return runs;
}

int64_t elements_written(const TensorSweep& sweep) {
  int64_t count = 1;
  for (const Run& run : runs_of(sweep)) count *= run.is_summed() ? 1 : run.size;
  return count;
}

// But for its views.
fused::Combine kernel_for(const TensorSweep& sweep, std::span<const Run> summed, std::span<const Run> kept) {
  Run columns{1, {0, 0, 1}};
  if (!kept.empty() && std::ranges::max(kept.front().strides) == 1) {
    columns = kept.front();
    kept = kept.subspan(1);
  }
  const int64_t tiles = divide_up(columns.size, kTile);
  const int64_t rows = elements_written(sweep) / columns.size * tiles;
  if (std::ssize(summed) > fused::kMostTermAxes || std::ssize(kept) >= fused::kMostRowAxes || rows > INT32_MAX)
    throw Unsupported("its tensor has too many axes or rows to be rearranged");
  fused::Combine kernel{.axes = fused::RowAxes(static_cast<int>(tiles)),
                        .shape = {rows, smaller(kTile, columns.size), kTile},
                        .width = columns.size,
                        .a = {.offset = sweep.a.offset},
                        .b = {.offset = sweep.b.offset},
                        .result = {.offset = sweep.result.offset},
                        .multiplies = sweep.multiplies,
                        .factor = static_cast<float>(sweep.factor),
                        .addend = static_cast<float>(sweep.addend)};
  for (const Run& run : kept) kernel.axes.add(static_cast<int>(run.size));
  for (size_t axis = 0; axis < summed.size(); ++axis) kernel.terms.at(axis) = summed[axis].size;
  for (size_t side = 0; fused::Strided* const operand : {&kernel.a, &kernel.b, &kernel.result}) {
    operand->spreads = columns.strides.at(side) == 0;
    operand->rows[0] = kTile * columns.strides.at(side);
    for (size_t axis = 0; axis < kept.size(); ++axis) operand->rows.at(axis + 1) = kept[axis].strides.at(side);
    for (size_t axis = 0; axis < summed.size(); ++axis) operand->terms.at(axis) = summed[axis].strides.at(side);
    ++side;
    if (operand->spreads) continue;
    const int64_t of_rows = std::ranges::fold_left(operand->rows, operand->offset, std::gcd<int64_t, int64_t>);
    kernel.shape.alignment =
        std::gcd(kernel.shape.alignment, std::ranges::fold_left(operand->terms, of_rows, std::gcd<int64_t, int64_t>));
  }
  return kernel;
}

// Calls visit(index in a, index in b, index in the result).
template <class Visit>
void each_index(const TensorSweep& sweep, Visit visit, size_t axis = 0, std::array<int64_t, 3> at = {}) {
  if (axis == sweep.sizes.size())
    return visit(sweep.a.offset + at[0], sweep.b.offset + at[1], sweep.result.offset + at[2]);
  for (int64_t i = 0; i < sweep.sizes[axis]; ++i) {
    each_index(sweep, visit, axis + 1,
               {at[0] + i * stride_of(sweep.a, axis), at[1] + i * stride_of(sweep.b, axis),
                at[2] + i * stride_of(sweep.result, axis)});
  }
}

}  // namespace

void TensorSweep::lower(Lowering& lowering) const {
  const std::vector<Run> runs = runs_of(*this);
  const std::span summed(runs.begin(), std::ranges::find_if_not(runs, &Run::is_summed));
  const std::span kept = std::span(runs).subspan(summed.size());
  // The gradient of a bias has too few columns to keep a device busy, unless its rows are divided too.
  if (summed.size() == 1 && kept.size() == 1 && summed[0].size > kRowsWorthParts && b.tensor == kNoTensor &&
      factor == 1 && addend == 0 && a.offset + result.offset == 0 &&
      kept[0].strides == std::array<int64_t, 3>{1, 0, 1} && summed[0].strides[0] == kept[0].size &&
      lowering.buffer(result.tensor).type == DataType::f32) {
    const auto partials = lowering.add_partials(a.tensor, summed[0].size, kept[0].size);
    lowering.emit([partials, from = a.tensor, to = result.tensor, rows = summed[0].size,
                   columns = kept[0].size](const Addresses& at) {
      return fused::SumRows{at(from), at.as(to), rows, columns, partials(at)};
    });
    return;
  }
  lowering.emit([unbound = kernel_for(*this, summed, kept),
                 buffers = std::array{a.tensor, b.tensor, result.tensor}](const Addresses& at) {
    fused::Combine kernel = unbound;
    kernel.a.view = at(buffers[0]);
    kernel.b.view = at(buffers[1]);
    kernel.result.view = at(buffers[2]);
    return kernel;
  });
}

Flow Sweeps::flow() const {
  Flow flow{{}, {parts.front().result.tensor}};
  for (const TensorSweep& part : parts) flow.inputs.insert(flow.inputs.end(), {part.a.tensor, part.b.tensor});
  return flow;
}

Accuracy Sweeps::accuracy() const { return {elements_in(parts.front().sizes) / elements_written(parts.front())}; }

void Sweeps::differentiate(BackwardBuilder& backward) const {
  const TensorId gradient = backward.take_gradient(parts.front().result.tensor);
  for (const TensorSweep& part : parts) {
    for (const auto& [own, other] : {std::tie(part.a, part.b), std::tie(part.b, part.a)}) {
      if (!backward.needs_gradient(own.tensor)) continue;
      const Pass pass = backward.pass_for(own.tensor);
      if (parts.size() == 1 && !part.multiplies && part.factor == 1 && own.strides == part.result.strides &&
          pass == Pass::data_gradient && backward.graph().elements(own.tensor) == backward.graph().elements(gradient)) {
        backward.contribute(own.tensor, gradient);
        continue;
      }
      backward.emit(Sweeps{{{.sizes = part.sizes,
                             .a = {gradient, part.result.strides, part.result.offset},
                             .b = part.multiplies ? other : Access(),
                             .result = {backward.new_contribution(own.tensor), own.strides, own.offset},
                             .multiplies = part.multiplies,
                             .factor = part.factor}}},
                    pass);
    }
  }
}

void Sweeps::reference(Machine& m) const {
  std::vector<Real>& result = m[parts.front().result.tensor];
  std::ranges::fill(result, Real());
  for (const TensorSweep& part : parts) {
    each_index(part, [&](int64_t /*a*/, int64_t /*b*/, int64_t at) { result[at] = part.addend; });
    each_index(part, [&](int64_t a, int64_t b, int64_t at) {
      const Real x = m[part.a.tensor][a];
      const Real y = element_of(part.b.tensor, b, m);
      result[at] += (part.multiplies ? x * y : x + y) * part.factor;
    });
  }
}

void Sweeps::lower(Lowering& lowering) const {
  const TensorId result = parts.front().result.tensor;
  const int64_t elements = lowering.graph().elements(result);
  if (std::ranges::fold_left(std::views::transform(parts, elements_written), int64_t{0}, std::plus()) < elements)
    TensorSweep{.sizes = {elements}, .result = {result, {1}}}.lower(lowering);
  for (const TensorSweep& part : parts) part.lower(lowering);
}

Shape with_batch(const ForwardBuilder& net, Shape sample) {
  sample.insert(sample.begin(), net.batch());
  return sample;
}

void emit_sweeps(ForwardBuilder& net, std::vector<TensorSweep> parts) { net.emit(Sweeps{std::move(parts)}); }

Value broadcast(ForwardBuilder& net, const Value& a, const Value& b, bool multiplies) {
  const size_t rank = std::max(a.shape.size(), b.shape.size());
  Value y{.shape = Shape(rank, 1), .order = plain_order(rank)};
  for (const Value* const side : {&a, &b}) {
    for (const auto& [size, own] : std::views::zip(std::span(y.shape).last(side->shape.size()), side->shape)) {
      if (size != own && size != 1 && own != 1)
        net.fail(std::format("{} and {} do not fit together; counting from the last, sizes must be equal or 1",
                             a.title(), b.title()));
      size = std::max(size, own);
    }
  }
  // It is stored as a side of its own shape is, and rather one with the batch.
  for (const Value* const side : a.is_batched ? std::array{&b, &a} : std::array{&a, &b}) {
    if (side->shape == y.shape) y = *side;
  }
  y = net.make(y);
  emit_sweeps(net, {{with_batch(net, y.shape),
                     {a.tensor, a.strides_within(rank)},
                     {b.tensor, b.strides_within(rank)},
                     whole(y),
                     multiplies}});
  return y;
}

}  // namespace trainsoak
