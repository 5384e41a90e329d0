#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "bench/base/csv.hpp"
#include "bench/store/logs/reader.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

using Tokens = std::vector<std::string_view>;

Tokens tokens_of(std::string_view line) {
  Tokens words;
  for (size_t start = line.find_first_not_of("# \t"); start != std::string_view::npos;) {
    const size_t end = line.find_first_of(" \t", start);
    words.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(" \t", end);
  }
  return words;
}

bool has_number(const Tokens& words) {
  return std::ranges::any_of(words, [](std::string_view word) { return word.front() >= '0' && word.front() <= '9'; });
}

// Each tool's MB is a MiB.
struct Dialect {
  enum class Rows : uint8_t { plain, mprof, dcgmi };

  Tokens columns;
  Rows rows = Rows::plain;

  // None for a line that is no row.
  [[nodiscard]] std::vector<std::string> cells_of(const Tokens& words) const {
    if (!has_number(words)) return {};
    std::vector<std::string> cells(words.begin(), words.end());
    const std::string kind = cells.front();
    if (rows == Rows::plain) return cells;
    if (rows == Rows::mprof ? kind != "MEM" && kind != "CHLD" : !kind.starts_with("GPU")) return {};
    if (kind == "MEM") cells.insert(cells.begin() + 1, "parent");
    if (kind != "GPU") cells[1] += kind;  // a child or a MIG instance has numbers of its own
    return {cells.begin() + 1, cells.end()};
  }
};

Tokens renamed(const Tokens& titles, const std::map<std::string_view, std::string_view>& known) {
  return {std::from_range, titles | std::views::transform([&](std::string_view title) {
                             return known.contains(title) ? known.at(title) : "-";
                           })};
}

std::optional<Dialect> dialect_of(std::string_view line) {
  const Tokens words = tokens_of(line);
  if (words.empty()) return std::nullopt;
  if (words.front() == "CMDLINE" || words.front() == "MEM")
    return Dialect{{"rank", "rss_mib", "timestamp_s"}, Dialect::Rows::mprof};
  if (line.starts_with('#') && words.front() == "Elapsed" && line.contains("Real (MB)")) {
    Dialect psrecord{{"elapsed_s"}};
    if (line.contains("CPU (%)")) psrecord.columns.emplace_back("-");
    psrecord.columns.emplace_back("rss_mib");
    return psrecord;
  }
  if (line.starts_with('#') && words.front() == "Entity")
    return Dialect{renamed(words, {{"Entity", "index"}, {"FBUSD", "memory.used"}, {"FBTTL", "memory.total"}}),
                   Dialect::Rows::dcgmi};
  if (line.starts_with('#') && std::ranges::contains(words, "gpu") && !line.contains(','))
    return Dialect{renamed(words, {{"Time", "time"}, {"gpu", "index"}, {"pid", "pid"}, {"fb", "memory.used"}})};
  const bool is_header =
      !has_number(words) && words.size() > 1 && line.find_first_of(",;|\t") == std::string_view::npos &&
      std::ranges::any_of(words, [](std::string_view word) { return log_column(word).holds_memory(); });
  return is_header ? std::optional(Dialect{words}) : std::nullopt;
}

}  // namespace

std::optional<std::string> labelled_log_as_csv(std::string_view text) {
  Lines lines(text);
  std::string csv;
  while (const std::optional<std::string_view> next = lines.next()) {
    const std::string_view line = trimmed(*next);
    const size_t end = line.find(": ");
    const bool has_label = end != std::string_view::npos && line.find_first_of(" ,") == end + 1;
    if (csv.empty() && !(has_label && line.contains(','))) return std::nullopt;
    if (!has_label && lines.number() == 2) return std::nullopt;
    const std::string_view rest = has_label ? line.substr(end + 1) : line;
    csv += std::format("{}{}{}{}", !has_label ? "" : (has_number(tokens_of(rest)) ? line.substr(0, end) : "host"),
                       has_label ? "," : "", rest, lines.is_unfinished() ? "" : "\n");
  }
  return csv;
}

std::optional<std::string> spaced_log_as_csv(std::string_view text) {
  Lines lines(text);
  std::string csv;
  std::optional<Dialect> dialect;
  bool has_rows = false;
  while (const std::optional<std::string_view> line = lines.next()) {
    if (const std::vector<std::string> cells =
            dialect && !line->starts_with('#') ? dialect->cells_of(tokens_of(*line)) : std::vector<std::string>();
        !cells.empty()) {
      // The line above was a title after all.
      if (!std::exchange(has_rows, true) &&
          (cells.size() < dialect->columns.size() || line->find_first_of(",;|") != std::string_view::npos))
        return std::nullopt;
      csv += join(cells | std::views::take(dialect->columns.size()), ",") + (lines.is_unfinished() ? "" : "\n");
    } else if (dialect) {
      csv += "\n";
    } else {
      dialect = dialect_of(*line);
      if (!dialect && (lines.number() > 100 || line->find_first_of(",;|") != std::string_view::npos))
        return std::nullopt;
      csv += (dialect ? join(dialect->columns, ",") : "") + "\n";
    }
  }
  return has_rows ? std::optional(csv) : std::nullopt;
}

}  // namespace trainsoak
