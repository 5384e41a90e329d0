#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "bench/base/units.hpp"
#include "bench/verdicts/comparison.hpp"
#include "bench/verdicts/thresholds.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

using PeerGroup = std::vector<const Case*>;

std::string node_of(const Case& each) {
  return backend_of(each).is_host() ? each.host : each.host + " " + device_title(each);
}

std::vector<PeerGroup> peer_groups_among(const std::vector<const Case*>& cases) {
  std::map<std::string, std::vector<PeerGroup>> by_id;
  for (const Case* each : cases) {
    if (each->status != Status::ok || is_foreign(*each)) continue;
    std::vector<PeerGroup>& groups = by_id[each->id];
    const auto group = std::ranges::find_if(groups, [&](const PeerGroup& others) {
      const Case& other = *others.front();
      return same_hardware(other, *each) && other.settings == each->settings && other.seed == each->seed &&
             other.stack.label == each->stack.label && other.stack.libraries == each->stack.libraries &&
             other.stack.driver == each->stack.driver && other.math == each->math;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(each);
  }
  const auto has_peers = [](const PeerGroup& group) { return group.size() > 1; };
  return {std::from_range, by_id | std::views::values | std::views::join | std::views::filter(has_peers)};
}

// One measurement on each node cannot be repeated, so a slow one is named and fails nothing.
void note_slow_nodes(const std::vector<PeerGroup>& groups, std::vector<Note>& notes) {
  std::map<std::string, std::vector<double>> slowdowns;
  for (const PeerGroup& group : groups) {
    std::vector<double> times;
    for (const Case* each : group) {
      if (each->step_ms) times.push_back(*each->step_ms);
    }
    if (times.size() < group.size()) continue;
    std::ranges::sort(times);
    for (const Case* each : group)
      slowdowns[node_of(*each)].push_back(std::log(*each->step_ms / times[(times.size() - 1) / 2]));
  }
  for (const auto& [node, logs] : slowdowns) {
    const auto slow_cases = std::ranges::count_if(logs, [](double log) { return log > kSlowNode; });
    if (median(logs) <= kSlowNode) continue;
    notes.push_back({Verdict::skipped, std::format("{} is {} than its like, and over 10% slower in {} of {} cases",
                                                   node, format_slowdown(median(logs)), slow_cases, logs.size())});
  }
}

void note_other_bits(const std::vector<PeerGroup>& groups, std::vector<Note>& notes) {
  std::map<std::pair<Verdict, std::string>, std::set<std::string>> cases_by_culprit;
  for (const PeerGroup& group : groups) {
    std::map<std::string, std::vector<std::string>> nodes_by_hash;
    size_t nodes = 0;
    for (const Case* each : group) {
      // An autotuner may rightly choose another engine on each node.
      if (!each->state_hash || each->settings.autotune.value_or(false)) continue;
      nodes_by_hash[*each->state_hash].push_back(node_of(*each));
      ++nodes;
    }
    if (nodes_by_hash.size() < 2) continue;
    const bool has_majority =
        std::ranges::any_of(nodes_by_hash, [&](const auto& each) { return 2 * each.second.size() > nodes; });
    for (const auto& [hash, holders] : nodes_by_hash) {
      if (2 * holders.size() > nodes) continue;
      for (const std::string& node : holders)
        cases_by_culprit[{has_majority ? Verdict::fail : Verdict::inconclusive, node}].insert(group.front()->id);
    }
  }
  for (const auto& [culprit, ids] : cases_by_culprit) {
    notes.push_back(
        {culprit.first,
         std::format("The bits of {} differ from {} after the same steps, in {}", culprit.second,
                     culprit.first == Verdict::fail ? "those of most of its like"
                                                    : "those of its like, with no majority to say which is right,",
                     join(ids, ", "))});
  }
}

}  // namespace

std::vector<Note> compare_nodes(const std::vector<const Case*>& cases) {
  const std::vector<PeerGroup> groups = peer_groups_among(cases);
  std::vector<Note> notes;
  note_slow_nodes(groups, notes);
  note_other_bits(groups, notes);
  return notes;
}

}  // namespace trainsoak
