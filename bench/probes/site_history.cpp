#include "bench/probes/site_history.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

namespace trainsoak {
namespace {

constexpr size_t kMostRows = 64;
constexpr size_t kMostSurvivors = 300;
constexpr size_t kLongestText = 1024;
constexpr size_t kPage = 4096;
constexpr size_t kArena = offsetof(Ledger, arena);
// The parts of a stretch that are set against each other.
constexpr std::pair kEarly{0.15, 0.45};
constexpr std::pair kLate{0.7, 1.0};

}  // namespace

template <class Value>
std::vector<Value> SiteHistory::load(size_t at, size_t count) const {
  std::vector<Value> values(count);
  std::ignore = pread(file_, values.data(), count * sizeof(Value), offset_ + static_cast<off_t>(at));
  return values;
}

std::string SiteHistory::text_at(Ledger::Place place) const {
  const std::vector<char> text = load<char>(kArena + place, kLongestText);
  return {text.data(), strnlen(text.data(), text.size())};
}

SiteHistory::Reading SiteHistory::read() const {
  const std::vector<Ledger::Head> heads = load<Ledger::Head>(0, 1);
  const Ledger::Head& head = heads.front();
  // The arena fills from its start. Only the tables before it have holes.
  std::array<unsigned char, kArena / kPage> pages{};
  void* const view = mmap(nullptr, kArena, PROT_READ, MAP_SHARED, file_, offset_);
  mincore(view, pages.size() * kPage, pages.data());
  munmap(view, kArena);
  const size_t filled = std::min(kArena % kPage + head.arena_bytes + kPage, sizeof(Ledger) - kArena) / kPage;
  return {static_cast<int64_t>(kPage * (std::ranges::count(pages, 1) + filled)),
          head.python_modules,
          head.python_object_bytes,
          head.counts_tensors ? std::optional(head.tensor_bytes.load()) : std::nullopt,
          {head.python_version.data(), strnlen(head.python_version.data(), head.python_version.size())}};
}

void SiteHistory::Row::merge(const Row& later) {
  last_x = later.last_x;
  for (const auto& [least, amount] : std::views::zip(amounts, later.amounts)) least = std::min(least, amount);
}

void SiteHistory::sample(double x) {
  const size_t count = std::min<size_t>(load<Ledger::Head>(0, 1).front().stacks, Ledger::kMostStacks);
  Row row{x, x, load<int64_t>(offsetof(Ledger, amounts), count)};
  if (!rows_.empty() && samples_in_last_row_++ < samples_per_row_) return rows_.back().merge(row);
  if (rows_.size() == kMostRows) {
    for (size_t i = 0; i < kMostRows / 2; ++i) {
      rows_[2 * i].merge(rows_[2 * i + 1]);
      std::swap(rows_[i], rows_[2 * i]);
    }
    rows_.resize(kMostRows / 2);
    samples_per_row_ *= 2;
  }
  rows_.push_back(std::move(row));
  samples_in_last_row_ = 1;
}

std::vector<SourceFrame> SiteHistory::frames_of(Ledger::Place place, Symbolizer& symbolizer) const {
  const Ledger::Stack stack = load<Ledger::Stack>(kArena + place, 1).front();
  const Ledger::Place program = load<Ledger::Head>(0, 1).front().program;
  const size_t natives = kArena + place + sizeof stack;
  std::vector<PythonCall> calls;
  for (const Ledger::PythonFrame& frame :
       load<Ledger::PythonFrame>(natives + stack.native_frames * sizeof(Ledger::NativeFrame), stack.python_frames)) {
    if (frame.line > 0) calls.push_back({text_at(frame.file), text_at(frame.function), frame.line});
  }
  std::vector<SourceFrame> frames;
  for (const Ledger::NativeFrame& frame : load<Ledger::NativeFrame>(natives, stack.native_frames)) {
    if (frame.module != 0)
      frames.append_range(
          symbolizer.frames_of({text_at(frame.module), frame.module == program, frame.address, frame.offset}));
  }
  // Under Python, native code is what the user's own has called.
  for (SourceFrame& frame : frames) {
    if (!calls.empty() && frame.owner == SourceFrame::Owner::user) frame.owner = SourceFrame::Owner::library;
  }
  frames.append_range(python_frames(calls));
  return frames;
}

std::vector<Survivor> SiteHistory::survivors(double from, double to, std::span<const Held> kinds,
                                             Symbolizer& symbolizer) const {
  std::span<const Row> rows(std::ranges::lower_bound(rows_, from, {}, &Row::last_x),
                            std::ranges::upper_bound(rows_, std::max(from, to), {}, &Row::last_x));
  // What a process held is released when it ends.
  if (rows.size() < 3 || rows_.back().last_x < std::lerp(from, to, kLate.first)) return {};
  // So it may be a little before, while resident memory stays as it was.
  const auto total = [](const Row& row) { return std::ranges::fold_left(row.amounts, int64_t{0}, std::plus()); };
  const std::span late = rows.subspan(std::max<size_t>(2, rows.size() * 3 / 5));
  const int64_t most = total(std::ranges::max(late, {}, total));
  const int64_t nearly = most - std::abs(most - total(rows.front())) / 4;
  while (total(rows.back()) < nearly) rows = rows.first(rows.size() - 1);
  const auto part = [&](std::pair<double, double> shares) {
    const auto first = static_cast<size_t>(shares.first * static_cast<double>(rows.size()));
    return rows.subspan(first,
                        static_cast<size_t>(std::ceil(shares.second * static_cast<double>(rows.size()))) - first);
  };
  const auto lower_quartile = [](std::span<const Row> window, auto value_in) {
    std::vector<double> values(std::from_range, std::views::transform(window, value_in));
    std::ranges::sort(values);
    return values.at((values.size() - 1) / 4);
  };
  const auto change = [&](auto value_in) {
    return lower_quartile(part(kLate), value_in) - lower_quartile(part(kEarly), value_in);
  };
  const std::vector<Ledger::Place> places = load<Ledger::Place>(offsetof(Ledger, stacks), rows.back().amounts.size());
  std::vector<std::pair<double, Ledger::Place>> changes;
  for (size_t stack = 0; stack < places.size(); ++stack) {
    const double grown = change([&](const Row& row) { return stack < row.amounts.size() ? row.amounts[stack] : 0; });
    if (grown != 0 && std::ranges::contains(kinds, load<Ledger::Stack>(kArena + places[stack], 1).front().held))
      changes.emplace_back(grown / change(&Row::first_x), places[stack]);
  }
  std::ranges::sort(changes, std::greater(), [](const auto& each) { return std::abs(each.first); });
  const std::string python = read().python_version;
  const bool is_unread = !python.empty() && !load<Ledger::Head>(0, 1).front().knows_python;
  std::vector<Survivor> found;
  for (const auto& [rate, place] : changes | std::views::take(kMostSurvivors))
    found.push_back({rate, frames_of(place, symbolizer), is_unread ? std::optional(python) : std::nullopt});
  return found;
}

}  // namespace trainsoak
