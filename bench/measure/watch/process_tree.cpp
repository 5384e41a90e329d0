#include "bench/measure/watch/process_tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "bench/base/clock.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

ProcessTree::ProcessTree(pid_t root, bool adopts, std::set<pid_t> outsiders)
    : adopts_(adopts), root_(root), members_{{root, {}}}, outsiders_(std::move(outsiders)) {
  outsiders_.insert(getpid());
}

void ProcessTree::discover() {
  // The last field is the newest process id, so mostly there is nothing to look for.
  const std::string load = read_small_file("/proc/loadavg");
  const int64_t newest = number_after(load.substr(load.rfind(' ') + 1), "").value_or(-1);
  if (std::exchange(newest_pid_, newest) == newest && newest > 0) return;
  std::map<pid_t, ProcessStatus> unknown;
  std::set<pid_t> outsiders;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto id = static_cast<pid_t>(number_after(entry.path().filename().native(), "").value_or(0));
    if (id == 0 || members_.contains(id)) continue;
    if (outsiders_.contains(id)) {
      outsiders.insert(id);
    } else if (const std::optional<ProcessStatus> status = process_status(id)) {
      unknown[id] = *status;
    }
  }
  const auto join = [&](const auto& entry) {
    const auto& [id, status] = entry;
    if (!members_.contains(status.parent) && !(adopts_ && status.parent == getpid())) return false;
    // Until it is measured, all that a forked child has is taken to be its parent's.
    members_[id] = {.status = status, .counted_elsewhere = status.is_forked ? INT64_MAX : 0};
    return true;
  };
  while (std::erase_if(unknown, join) > 0) continue;
  for (const auto& [id, status] : unknown) outsiders.insert(id);
  outsiders_ = std::move(outsiders);
}

// The kernel walks every page for this, so it is done now and then, and corrects the quick figures in between.
void ProcessTree::share_out() {
  constexpr int64_t kRestFactor = 300;
  const int64_t start = thread_cpu_ns();
  std::map<pid_t, double> shared;
  double excess = 0;
  const bool has_forked = std::ranges::any_of(members_, [](const auto& each) { return each.second.status.is_forked; });
  for (const auto& [id, member] : members_) {
    const std::string totals = read_small_file(std::format("/proc/{}/smaps_rollup", id));
    const auto kibibytes = [&](const char* key) { return number_after(totals, key).value_or(0); };
    // One that is leaving would throw the others' shares off.
    if (!number_after(totals, "\nPss_Anon:") && !process_status(id)) return;
    if (!number_after(totals, "\nPss_Anon:")) continue;
    const int64_t shared_memory =
        number_after(read_small_file(std::format("/proc/{}/status", id)), "\nRssShmem:").value_or(0);
    const auto over =
        1024 * static_cast<double>(kibibytes("\nAnonymous:") + shared_memory + kibibytes("\nSwap:") -
                                   kibibytes("\nPss_Anon:") - kibibytes("\nPss_Shmem:") - kibibytes("\nSwapPss:"));
    excess += over;
    // The correction goes to those that come and go, so that the figure of the one that stays is right without them.
    if (has_forked ? member.status.is_forked : id != root_) shared[id] = std::max(over, 1.0);
  }
  const double all = std::ranges::fold_left(std::views::values(shared), 0.0, std::plus());
  for (auto& [id, member] : members_)
    member.counted_elsewhere = shared.contains(id) ? static_cast<int64_t>(excess * shared[id] / all) : 0;
  next_sharing_ns_ = monotonic_ns() + kRestFactor * (thread_cpu_ns() - start);
}

const std::map<pid_t, ProcessTree::Member>& ProcessTree::sample() {
  discover();
  if (members_.size() > 1 && monotonic_ns() >= next_sharing_ns_) share_out();
  for (auto entry = members_.begin(); entry != members_.end();) {
    auto& [id, member] = *entry;
    const std::optional<ProcessStatus> status = process_status(id);
    member.memory = sample_process(id);
    if (!status || member.memory.rss == 0) {
      entry = members_.erase(entry);
      continue;
    }
    ticks_ += std::max<int64_t>(status->ticks - (member.status.name.empty() ? status->ticks : member.status.ticks), 0);
    if (member.status.is_forked && !status->is_forked) member.counted_elsewhere = 0;
    member.status = *status;
    const MemorySample& memory = member.memory;
    member.counted_elsewhere =
        members_.size() == 1 ? 0 : std::min(member.counted_elsewhere, memory.rss - memory.mapped_rss + memory.swapped);
    ++entry;
  }
  return members_;
}

}  // namespace trainsoak
