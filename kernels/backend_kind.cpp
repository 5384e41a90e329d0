#include "kernels/backend_kind.hpp"

#include <algorithm>
#include <ranges>

#include "kernels/cpu/kind.hpp"
#include "kernels/cuda/kind.hpp"
#include "kernels/opencl/kind.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

std::span<const BackendKind* const> backend_kinds() {
  static constexpr std::array kKinds{&cuda::kKind, &opencl::kKind, &cpu::kKind};
  return kKinds;
}

const BackendKind* find_backend(std::string_view name) {
  const auto found = std::ranges::find(backend_kinds(), name, &BackendKind::name);
  return found == backend_kinds().end() ? nullptr : *found;
}

const BackendKind& backend_named(std::string_view name) {
  static constexpr BackendKind kUnknown{
      .title = "this back end", .place = BackendKind::Place::other_gpu, .counter_title = "counted"};
  const BackendKind* const found = find_backend(name);
  return found != nullptr ? *found : kUnknown;
}

std::optional<std::string> BackendKind::never_has(Precision precision) const {
  if (std::ranges::contains(precisions, precision)) return std::nullopt;
  const auto names = std::views::transform(precisions, [](Precision each) { return name_of(each); });
  return std::format("{} does not run on {}, which has {}", name_of(precision), title, join(names, " and "));
}

std::string DeviceName::text() const {
  return ordinal ? std::format("{}:{}", backend->name, *ordinal) : std::string(backend->name);
}

}  // namespace trainsoak
