#include <algorithm>
#include <ranges>

#include "bench/store/shapes.hpp"
#include "kernels/sampler.hpp"

namespace trainsoak {

std::vector<SingleLayer> troubled_shapes() {
  constexpr std::array kTexts{"n=1,c=128,k=128,bias=1",
                              "n=32,c=650,k=2600,bias=1",
                              "n=64,c=14688,k=1536",
                              "n=2048,c=2048,k=2048",
                              "n=2056,c=2056,k=2056",
                              "n=64,c=1,k=128,bias=1",
                              "n=64,c=128,k=1,bias=1",
                              "n=1,c=128,k=128,h=168,w=64,filter=3,pad=1",
                              "n=2,c=256,k=512,h=196,w=196,filter=3,pad=1,stride=2",
                              "n=32,c=5,k=3,h=256,w=256,filter=3,pad=1",
                              "n=1,c=256,k=256,h=80,w=45,filter=3,pad=2,dilation=2",
                              "n=4,c=32,k=32,h=33,w=33,filter=3,pad=2,stride=2,dilation=2",
                              "n=1,c=144,k=24,h=56,w=56",
                              "n=1,c=1,k=1,h=128,w=128,filter=51,pad=25",
                              "n=1,c=24,k=24,h=6,w=6,filter=3,pad=1,stride=2,groups=24",
                              "n=8,c=768,k=768,w=256,filter=31,pad=15,groups=768",
                              "n=2,c=32,k=64,d=16,h=16,w=16,filter=3,pad=1"};
  return {std::from_range, std::views::transform(kTexts, parse_shape)};
}

SingleLayer random_shape(uint64_t seed, uint64_t number) {
  uint64_t draws = 0;
  const auto up_to = [&, key = random_bits(seed, number)](int most) {
    return 1 + static_cast<int>(random_bits(key, draws++) % most);
  };
  // Libraries choose other code for whole SIMD registers, so half the sizes are multiples of 8.
  const auto channels = [&](int most) { return up_to(2) == 1 ? up_to(most) : 8 * up_to(most / 8); };
  SingleLayer layer{.bias = up_to(2) == 1, .relu = up_to(2) == 1};
  ProductShape& shape = layer.shape;
  shape.window.rank = std::array{0, 1, 2, 2, 2, 3}.at(up_to(6) - 1);
  if (shape.is_fully_connected()) {
    shape = {channels(96), channels(400), channels(400)};
    return layer;
  }
  const int kind = up_to(5);
  shape.batch = up_to(5);
  if (kind <= 2) shape.groups = kind == 1 ? channels(48) : 1 + up_to(3);
  shape.in_channels = shape.groups * (kind == 1 ? 1 : channels(kind == 2 ? 16 : 80));
  shape.out_channels = shape.groups * (kind == 1 ? 1 + up_to(4) / 4 : channels(kind == 2 ? 16 : 80));
  const int longest = std::array{0, 100, 20, 7}.at(shape.window.rank);
  for (Axis& axis : std::span(shape.window.axes).last(shape.window.rank)) {
    axis = {.input = up_to(longest),
            .kernel = up_to(shape.window.rank == 3 ? 3 : 5),
            .stride = up_to(2) == 1 ? 1 : up_to(3),
            .dilation = up_to(3) > 1 ? 1 : up_to(3)};
    axis.padding = up_to(static_cast<int>(axis.span())) - 1;
    axis.input += static_cast<int>(std::max<int64_t>(axis.span() - axis.padded(), 0));
    axis.output = static_cast<int>(axis.positions());
  }
  return layer;
}

}  // namespace trainsoak
