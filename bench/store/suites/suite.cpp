#include "bench/store/suites/suite.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "bench/base/units.hpp"
#include "bench/store/suites/built_in.hpp"
#include "kernels/text.hpp"
#include "layers/input.hpp"
#include "layers/json_field.hpp"
#include "layers/workload.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostWorkloads = 1000;

const std::string* built_in(const std::string& name) {
  for (const BuiltIns* files : {&built_in_suites, &built_in_workloads, &large_workloads}) {
    const auto found = std::ranges::find(*files, name, &BuiltIns::value_type::first);
    if (found != files->end()) return &found->second;
  }
  return nullptr;
}

// One value stands for a list of one.
std::vector<JsonField> items_of(const JsonField& field) {
  std::vector<JsonField> items = field.is_list() ? field.items() : std::vector{field};
  if (items.empty()) field.fail("must not be empty");
  return items;
}

template <class Enum>
void read_choice(const JsonField& object, const char* key, std::vector<Enum>& chosen) {
  const std::optional<JsonField> field = object.find(key);
  if (!field) return;
  chosen.clear();
  for (const JsonField& item : items_of(*field)) {
    if (item.text() != "all") chosen.push_back(item.enumerator<Enum>());
    for (const std::string& name : names_of<Enum>()) {
      if (item.text() == "all") chosen.push_back(*enum_named<Enum>(name));
    }
  }
}

// As the command line takes it, where a bare number is seconds or bytes.
template <class Parse>
auto read_quantity(const JsonField& field, Parse parse) {
  const std::string text = field.is_text() ? field.text() : std::format("{:f}", field.number());
  try {
    return parse(text, "the value");
  } catch (const InputError& error) {
    field.fail(error.what());
  }
}

// A bare 0.5 could be a share or a percentage.
double read_percent(const JsonField& field) {
  const std::string text = field.is_text() ? field.text() : "";
  double percent = 0;
  const std::string_view rest = std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
  const bool is_in_range = percent > 0 && percent <= 1000;
  if ((rest != "%" && rest != " %") || !is_in_range)
    field.fail(R"(must be a percentage from above 0 to 1000, in quotes, like "5%")");
  return percent;
}

void read_tolerances(const JsonField& field, Tolerances& tolerances) {
  field.allow_only({"speed", "peak_memory", "startup"});
  if (const auto speed = field.find("speed")) tolerances.speed_percent = read_percent(*speed);
  if (const auto memory = field.find("peak_memory")) tolerances.peak_memory_percent = read_percent(*memory);
  if (const auto startup = field.find("startup")) tolerances.startup_percent = read_percent(*startup);
}

// On top of what the suite as a whole says. Paths are from the suite's `folder`.
Group read_group(const JsonField& object, std::vector<std::string> keys, const fs::path& folder, Group group) {
  keys.insert(keys.end(), {"workloads", "device", "precisions", "scenarios", "launches", "duration", "steps", "batch",
                           "timeout", "memory_limit", "tolerances"});
  object.allow_only(keys);
  if (const auto workloads = object.find("workloads")) {
    group.workloads.clear();
    for (const JsonField& item : items_of(*workloads)) {
      const std::string name = item.text();
      const bool is_built_in = built_in(name) != nullptr;
      if (!is_built_in && !fs::exists(folder / name))
        item.fail(std::format("{:?} is neither a built-in workload nor a file, going from the suite's folder", name));
      group.workloads.push_back(is_built_in ? name : (folder / name).string());
    }
  }
  if (const auto device = object.find("device"))
    group.backend = backend_kinds()[device->one_of(
        {std::from_range,
         std::views::transform(backend_kinds(), [](const BackendKind* each) { return std::string(each->name); })})];
  read_choice(object, "precisions", group.precisions);
  read_choice(object, "scenarios", group.scenarios);
  read_choice(object, "launches", group.launches);
  const auto duration = object.find("duration");
  const auto steps = object.find("steps");
  if (duration && steps) object.fail("has both duration and steps; remove one");
  if (duration || steps) {
    group.seconds = duration ? std::optional(read_quantity(*duration, parse_seconds)) : std::nullopt;
    group.steps = steps ? std::optional(steps->integer(1, int64_t{1} << 50)) : std::nullopt;
  }
  if (const auto batch = object.find("batch")) group.batch = batch->integer(1, kLargestSize);
  if (const auto timeout = object.find("timeout")) group.timeout_seconds = read_quantity(*timeout, parse_seconds);
  if (const auto limit = object.find("memory_limit")) group.memory_bytes = read_quantity(*limit, parse_bytes);
  if (const auto tolerances = object.find("tolerances"))
    read_tolerances(*tolerances, group.tolerances ? *group.tolerances : group.tolerances.emplace());
  return group;
}

std::string stack_from(const fs::path& folder, const std::string& argument) {
  const size_t start = argument.find('=') + 1;  // 0 with no label
  const fs::path place = folder / argument.substr(start);
  return fs::exists(place) ? argument.substr(0, start) + place.string() : argument;
}

}  // namespace

const std::string& text_named(const std::string& name, const ImportOptions& options) {
  if (const std::string* const text = built_in(name)) return *text;
  if (name.find_first_of("./") == std::string::npos && !fs::exists(name))
    throw InputError("{:?} is not a file, a suite ({}) or a workload ({}, {})", name,
                     join(std::views::keys(built_in_suites), ", "), join(std::views::keys(built_in_workloads), ", "),
                     join(std::views::keys(large_workloads), ", "));
  static std::map<std::string, std::string> texts;
  if (!texts.contains(name))
    texts.emplace(name, is_onnx(name) ? import_onnx(name, options) : read_file(name, kLargestWorkloadMebibytes));
  return texts[name];
}

std::optional<Suite> load_suite(const std::string& name) {
  if (is_onnx(name)) return std::nullopt;
  const JsonField root = JsonField::parse(text_named(name), name);
  const std::optional<JsonField> groups = root.find("groups");
  if (!groups && !root.find("workloads")) return std::nullopt;
  const fs::path folder = fs::path(name).has_parent_path() ? fs::path(name).parent_path() : ".";
  const Group common = read_group(root, {"name", "groups", "stacks"}, folder, {.is_in_suite = true});
  const std::optional<JsonField> title = root.find("name");
  Suite suite{title ? title->text() : fs::path(name).stem().string()};
  size_t workloads = 0;
  for (const JsonField& field : groups ? items_of(*groups) : std::vector{root}) {
    const Group& group = suite.groups.emplace_back(groups ? read_group(field, {}, folder, common) : common);
    if (group.workloads.empty()) field.fail(R"(lacks the key "workloads"; add it)");
    workloads += group.workloads.size();
    if (workloads > kMostWorkloads)
      field.fail(std::format("takes the suite past the limit of {} workloads over all its groups", kMostWorkloads));
  }
  if (const auto stacks = root.find("stacks")) {
    for (const JsonField& item : items_of(*stacks)) suite.stacks.push_back(stack_from(folder, item.text()));
  }
  return suite;
}

}  // namespace trainsoak
