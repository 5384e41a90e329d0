#include <algorithm>
#include <ranges>
#include <set>

#include "bench/commands/commands.hpp"
#include "bench/records/steps.hpp"
#include "bench/store/logs/reader.hpp"
#include "bench/verdicts/leaks.hpp"
#include "kernels/text.hpp"
#include "layers/input.hpp"

namespace trainsoak {
namespace {

constexpr int64_t kLargestLogMebibytes = 2048;

using Rows = std::vector<size_t>;

// nvidia-smi writes all its GPUs' rows within a few milliseconds. Empty if the rows do not come in such even bunches.
std::optional<size_t> rows_in_bunch(const std::vector<double>& seconds) {
  const double mean_gap = std::abs(seconds.back() - seconds.front()) / static_cast<double>(seconds.size());
  std::map<size_t, size_t> rows_by_size;
  for (size_t start = 0, row = 1; row <= seconds.size(); ++row) {
    if (row < seconds.size() && std::abs(seconds[row] - seconds[row - 1]) < mean_gap / 2) continue;
    rows_by_size[row - start] += row - start;
    start = row;
  }
  const auto [size, rows] = *std::ranges::max_element(rows_by_size, {}, [](const auto& each) { return each.second; });
  return rows * 10 >= seconds.size() * 9 ? std::optional(size) : std::nullopt;
}

// The lag at which the level repeats itself far better than from row to row; else 1.
size_t repeating_lag(const std::vector<double>& bytes) {
  constexpr size_t kLongestLag = 16;
  const auto change_at = [&](size_t lag) {
    double sum = 0;
    for (size_t row = kLongestLag; row < std::min<size_t>(bytes.size(), 100'000); ++row)
      sum += std::isnan(bytes[row] - bytes[row - lag]) ? 0 : std::abs(bytes[row] - bytes[row - lag]);
    return sum;
  };
  for (size_t lag = 2; lag <= kLongestLag; ++lag) {
    if (change_at(lag) < change_at(1) / 4) return lag;
  }
  return 1;
}

// For rows of several GPUs that carry no index.
void deal_out(Log& log, const std::string& source, std::optional<size_t> gpus) {
  if (!gpus && (!log.owners.empty() || !log.memories.front().column.is_nvidia_smi)) return;
  if (!gpus) {
    // Times cut to whole seconds bunch as well.
    const bool has_fractions = std::ranges::any_of(log.seconds, [](double time) { return time != std::floor(time); });
    const size_t lag = repeating_lag(log.memories.front().bytes);
    gpus = has_fractions ? rows_in_bunch(log.seconds) : std::nullopt;
    if (!gpus && lag > 1)
      throw InputError(
          "{}: its rows seem to take turns among {} GPUs, and no column tells them apart; say how "
          "many with --gpus, or record the index too",
          source, lag);
    if (gpus > 1)
      log.remarks.push_back(std::format("The rows come {0} at a time, and were taken as {0} GPUs in turn", *gpus));
  }
  if (gpus <= 1) return;
  log.owners.resize(log.rows());
  log.owner_names.clear();
  for (size_t row = 0; row < log.rows(); ++row) log.owners[row] = row % *gpus;
  for (size_t gpu = 0; gpu < *gpus; ++gpu) log.owner_names.push_back(std::format("gpu{}", gpu));
}

// In the order of time. A log that was sorted by something else is put back; one whose clock was set back is left.
std::vector<Rows> rows_by_owner(const Log& log) {
  std::vector<Rows> owned(std::max<size_t>(log.owner_names.size(), 1));
  const std::vector<double>& clock = log.seconds.empty() ? log.steps : log.seconds;
  for (size_t row = 0; row < log.rows(); ++row) {
    if (clock.empty() || !std::isnan(clock[row])) owned[log.owners.empty() ? 0 : log.owners[row]].push_back(row);
  }
  for (Rows& rows : owned) {
    size_t falls = 0;
    for (size_t i = 1; i < rows.size() && !clock.empty(); ++i) falls += clock[rows[i]] < clock[rows[i - 1]] ? 1 : 0;
    if (falls > rows.size() / 3) std::ranges::stable_sort(rows, {}, [&](size_t row) { return clock[row]; });
  }
  return owned;
}

// Logs that were joined end to end show by a clock that starts again. A date that goes back is surely that; a count of
// seconds may also be one program's, and so stays whole as well.
std::vector<Rows> joined_logs_in(const Rows& rows, const std::vector<double>& seconds) {
  constexpr double kYear1973 = 1e8;
  if (seconds.empty() || rows.empty()) return {rows};
  const auto goes_on = [&](size_t a, size_t b) {
    return seconds[b] >= seconds[a] || seconds[b] > (seconds[a] + seconds[rows.front()]) / 2;
  };
  std::vector<Rows> parts;
  for (const auto part : std::views::chunk_by(rows, goes_on)) {
    if (part.size() < kFewestLevels) return {rows};
    parts.emplace_back(std::from_range, part);
  }
  if (parts.size() > 1 && seconds[rows.front()] < kYear1973) parts.insert(parts.begin(), rows);
  return parts;
}

Table<Point> points_of(const Log& log, const Rows& rows, const Log::Memory& memory, const Gauge& gauge, Case& judged) {
  Series series(kTracePoints);
  StepCounter counter;
  Point point;
  std::optional<size_t> previous;
  std::optional<int64_t> first_step;
  for (const size_t row : rows) {
    if (!log.seconds.empty())
      point.seconds = previous ? *point.seconds + std::max(log.seconds[row] - log.seconds[*previous], 0.0) : 0;
    previous = row;
    if (log.steps.empty() && log.seconds.empty()) point.step = point.step.value_or(-1) + 1;
    if (!log.steps.empty() && !std::isnan(log.steps[row])) {
      point.step = counter.count(std::llround(log.steps[row]));
      first_step = first_step.value_or(*point.step);
    }
    if (std::isnan(memory.bytes[row])) continue;
    gauge.set(point, std::llround(memory.bytes[row]));
    series.add(point);
  }
  if (point.seconds > 0) judged.seconds = point.seconds;
  if (point.step > first_step && first_step) judged.steps = *point.step - *first_step;
  return series.points();
}

Case judge_column(const Log& log, const Rows& rows, const Log::Memory& memory, const std::string& id) {
  const LogColumn& column = memory.column;
  const bool on_gpu = column.role == LogColumn::Role::device;
  Case judged{.id = id,
              .settings = {.workload = id, .backend = on_gpu ? "cuda" : "cpu", .scenario = kLogged},
              .stack = {kDefaultStack}};
  LeakSource source{column.name, kRssGauge, Resource::mapping, kResidentFloor};
  if (column.role == LogColumn::Role::heap) source = {column.name, kHeapGauge, Resource::heap, kCountedFloor};
  if (on_gpu)
    source = {column.name, column.is_nvidia_smi ? kWholeDeviceGauge : kCountedGauge, Resource::device, kLoggedFloor};
  source.is_logged_total = column.is_nvidia_smi && column.name.starts_with("memory.");
  const char* const name = on_gpu ? kDeviceLeak : (column.role == LogColumn::Role::heap ? kHeapLeak : kResidentLeak);
  const Table<Point> points = points_of(log, rows, memory, source.gauge, judged);
  judged.series = condensed(points);

  Headroom headroom;
  if (const int64_t peak = points.empty() ? 0 : *(std::ranges::max(points, {}, source.gauge.high).*source.gauge.high);
      peak > 0) {
    (on_gpu ? judged.memory.peak_device_bytes : judged.memory.peak_rss_bytes) = peak;
    if (!log.capacity_bytes.empty())
      (on_gpu ? headroom.device_bytes : headroom.host_bytes) =
          std::max(log.capacity_bytes[rows.back()] - static_cast<double>(peak), 0.0);
  }
  const bool follows_steps =
      judged.steps && (!judged.seconds || levels_of(points, source.gauge, Along::steps).size() > 2 * kFewestLevels);
  const Along axis = follows_steps ? Along::steps : (log.seconds.empty() ? Along::rows : Along::seconds);
  Finding check = judge_leak({judged, points, headroom, axis, Sampling::log}, name, source);
  if (points.empty()) check.summary = "Every cell of the column is missing";
  put_check(judged, check);
  const auto unread = std::ranges::distance(
      rows | std::views::reverse | std::views::take_while([&](size_t row) { return std::isnan(memory.bytes[row]); }));
  // A column that is read less often than the others has gaps all along.
  const auto gaps = std::ranges::count_if(rows, [&](size_t row) { return std::isnan(memory.bytes[row]); }) - unread;
  if (on_gpu && !points.empty() && unread > 2 + gaps)
    put_check(judged,
              {kHealth, Outcome::inconclusive(), std::format("The GPU gave no reading in the last {} rows", unread)});
  return judged;
}

}  // namespace

Result analyze(const LogRequest& request) {
  const std::string text = read_file(request.file == "-" ? "/dev/stdin" : request.file, kLargestLogMebibytes);
  Log log = read_log(text, request.file, request.columns);
  deal_out(log, request.file, request.gpus);
  Result result = start_result("analyze");
  const std::vector<Rows> owned = rows_by_owner(log);
  std::multiset<std::string> ids;
  for (size_t owner = 0; owner < owned.size(); ++owner) {
    for (const Log::Memory& memory : log.memories) {
      const std::string id = (log.owner_names.empty() ? "" : log.owner_names[owner] + "/") + memory.column.name;
      for (const Rows& rows : joined_logs_in(owned[owner], log.seconds)) {
        ids.insert(id);
        result.cases.push_back(
            judge_column(log, rows, memory, ids.count(id) > 1 ? std::format("{}-{}", id, ids.count(id)) : id));
      }
    }
  }
  for (const std::string& remark : log.remarks) result.notes.push_back({Verdict::skipped, remark});
  if (log.line_of_lost_gpu)
    result.notes.push_back(
        {Verdict::fail, std::format("Line {} says that a GPU is lost or needs a reset", *log.line_of_lost_gpu)});
  result.complete = true;
  settle(result);
  return result;
}

}  // namespace trainsoak
