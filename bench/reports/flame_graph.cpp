// What a leak has left behind, by call stack. Callers stand above what they call, and width is the share of the growth.
#include <algorithm>
#include <ranges>

#include "bench/reports/report.hpp"

namespace trainsoak {
namespace {

using Stacks = std::span<const SurvivingStack>;

constexpr size_t kDeepest = 64;

double share_of(Stacks stacks) {
  return std::ranges::fold_left(std::views::transform(stacks, &SurvivingStack::share_percent), 0.0, std::plus());
}

// `stacks` are sorted, and alike down to `depth`.
Markup frames_at(Stacks stacks, size_t depth) {
  const auto frame = [&](const SurvivingStack& stack) {
    return depth < stack.frames.size() ? stack.frames[depth] : "";
  };
  Markup out;
  for (const Stacks alike :
       std::views::chunk_by(stacks, [&](const auto& a, const auto& b) { return frame(a) == frame(b); })) {
    if (frame(alike.front()).empty() || depth == kDeepest) continue;
    out.add(R"(<div style="width:{0:.2f}%"><span title="{1}: {2:.0f}% of the growth">{1}</span>{3}</div>)",
            100 * share_of(alike) / share_of(stacks), frame(alike.front()), share_of(alike),
            frames_at(alike, depth + 1));
  }
  return out;
}

}  // namespace

Markup flame_graph(const Check& leak) {
  if (!leak.stacks || share_of(*leak.stacks) <= 0) return {};
  std::vector<SurvivingStack> stacks = *leak.stacks;
  std::ranges::sort(stacks, {}, &SurvivingStack::frames);
  return Markup().add(
      R"(<figure><figcaption>What survived, by call stack ({}: {:.0f}% of the growth)</figcaption><div class="flame">{}</div></figure>)",
      leak.name, share_of(stacks), frames_at(stacks, 0));
}

}  // namespace trainsoak
