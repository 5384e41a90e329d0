#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>

#include "bench/records/steps.hpp"

namespace trainsoak {
namespace {

void keep_value(PrintedLoss& loss, int64_t step, double value) {
  constexpr size_t kMostValues = 512;
  std::map<int64_t, double>& values = loss.values;
  if (values.empty() || step >= values.rbegin()->first + loss.spacing) values[step] = value;
  if (values.size() <= kMostValues) return;
  std::erase_if(values, [is_odd = true](const auto&) mutable { return is_odd = !is_odd; });
  loss.spacing = (step - values.begin()->first) / std::ssize(values);
}

}  // namespace

void note_losses(std::string_view printed, int64_t step, std::map<std::string, PrintedLoss>& losses) {
  constexpr size_t kMostNames = 64;
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz_/";
  if (!printed.contains("oss") && !printed.contains("OSS")) return;
  const std::string line = boost::algorithm::to_lower_copy(std::string(printed));
  for (size_t at = line.find("loss"); at != std::string::npos; at = line.find("loss", at + 1)) {
    // As in loss/train and loss_cls. A scale is no loss.
    const size_t name_end = line.substr(at + 4, 1).find_first_of("/_") == 0
                                ? std::min(line.find_first_not_of(kLetters, at), line.size())
                                : at + 4;
    if (line.substr(at, name_end - at).contains("scal")) continue;
    std::string_view rest = std::string_view(line).substr(name_end);
    const size_t gap = rest.find_first_not_of(" \t:='\"[(");
    if (gap == 0 || gap == std::string_view::npos) continue;
    rest.remove_prefix(gap + (rest.substr(gap).starts_with("tensor(") ? 7 : 0));
    double value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc() || (!std::isfinite(value) && kLetters.contains(*end))) continue;  // as in "loss info"
    const size_t start = line.find_last_not_of(kLetters, at) + 1;
    const std::string name = line.substr(start, name_end - start);
    if (losses.size() >= kMostNames && !losses.contains(name)) continue;
    PrintedLoss& loss = losses[name];
    if (std::isfinite(value)) keep_value(loss, step, value);
    loss.non_finite_since = std::isfinite(value) ? std::nullopt : std::optional(loss.non_finite_since.value_or(step));
  }
}

}  // namespace trainsoak
