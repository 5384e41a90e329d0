#include "tools/cli/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "bench/records/units.hpp"
#include "bench/stacks/catalog.hpp"
#include "bench/store/store.hpp"
#include "layers/input.hpp"
#include "tools/cli/commands.hpp"

namespace trainsoak::cli {
namespace {

using Text = const std::string&;

int64_t whole_number(Text text, Text option, int64_t least, int64_t most) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == '\0' && value >= least && value <= most) return value;
  throw InputError(fmt::format("{}: {:?} is not a whole number from {} to {}", option, text, least, most));
}

template <class Enum>
void add_enumerator(std::vector<Enum>& chosen, Text text, Text option) {
  const std::vector<std::string> names = names_of<Enum>();
  for (Text name : text == "all" ? names : std::vector{text}) {
    const std::optional<Enum> value = enum_named<Enum>(name);
    if (!value) throw InputError(fmt::format("{}: {:?} is none of {} and all", option, text, fmt::join(names, ", ")));
    chosen.push_back(*value);
  }
}

// Adds options to one command. They are spelled the same wherever they apply.
class Command {
 public:
  Command(CLI::App& parent, Text name, Text help, int (*function)(const Options&), Options& options)
      : app_(parent.add_subcommand(name, help)), options_(options) {
    app_->parse_complete_callback(
        [&options, function] { options.command = options.command != nullptr ? options.command : function; });
  }

  [[nodiscard]] CLI::App& app() const { return *app_; }

  // May be given many times if `repeats`. `take` gets each value and the option's name.
  Command& value(Text name, Text shape, Text help, const std::function<void(Options&, Text, Text)>& take,
                 bool repeats = false) {
    CLI::Option* const option = app_->add_option(name, CLI::callback_t(), help)->type_name(shape)->expected(1);
    option->each([&options = options_, take, name](Text text) { take(options, text, name); });
    if (repeats) option->take_all();
    return *this;
  }

  // Also takes values with commas between them.
  Command& list(Text name, Text shape, Text help, const std::function<void(Options&, Text, Text)>& take) {
    value(name, shape, help, take, true).app_->get_option(name)->delimiter(',');
    return *this;
  }

  Command& arguments(Text name, Text help, int least = 0, int most = 1 << 20) {
    app_->add_option(name, options_.selection.names, help)
        ->required(least > 0)
        ->expected(std::max(least, 1), most)
        ->type_name("");
    return *this;
  }

  Command& store() {
    app_->add_option("--store", options_.store, "Where results and baselines are kept (./results)")->type_name("DIR");
    return *this;
  }

  Command& output() {
    app_->add_flag("-v,--verbose", options_.verbose, "Print every check");
    return value("--json", "FILE", "Also write the result here; - is standard output",
                 [](Options& o, Text text, Text) { o.json = text; })
        .host();
  }

  Command& host() {
    return value("--host", "NAME", "Name this host in results, in place of an alias",
                 [](Options& o, Text text, Text) { o.host = text; });
  }

  Command& baseline() {
    return store().value("--baseline", "NAME|FILE", "Compare with this, not with the store's default",
                         [](Options& o, Text text, Text) { o.baseline = text; });
  }

  Command& stacks() {
    return value(
        "--stack", "[LABEL=]PATH", "Libraries to use: a folder or a listed name. Of several, the first is the base",
        [](Options& o, Text text, Text) { o.devices.stacks.push_back(resolve_stack(text)); }, true);
  }

  Command& devices() {
    list("--device", "cpu|cuda|cuda:N", "Where to run (every device)", [](Options& o, Text text, Text option) {
      if (text.starts_with("cuda:")) whole_number(text.substr(5), option + " cuda:N", 0, 1023);
      if (text != "cpu" && text != "cuda" && !text.starts_with("cuda:"))
        throw InputError(fmt::format("{}: {:?} is none of cpu, cuda and cuda:N", option, text));
      o.devices.devices.push_back(text);
    });
    value("--threads", "N", "CPU threads (one for each core)",
          [](Options& o, Text text, Text option) { o.devices.threads = whole_number(text, option, 1, 1024); });
    return stacks();
  }

  Command& precisions() {
    return list("--precision", "fp32|tf32|bf16|fp16", "(fp32)",
                [](Options& o, Text text, Text option) { add_enumerator(o.selection.precisions, text, option); });
  }

  Command& flag(Text name, Text help, bool& is_set) {
    app_->add_flag(name, is_set, help);
    return *this;
  }

  Command& duration(Text help) {
    return value("--duration", "TIME", help,
                 [](Options& o, Text text, Text option) { o.selection.seconds = parse_seconds(text, option); });
  }

  Command& batch(Text help = "In place of the workload's") {
    return value("--batch", "N", help, [](Options& o, Text text, Text option) {
      o.selection.batch = whole_number(text, option, 1, kLargestSize);
    });
  }

  Command& computation() {
    app_->add_flag("--autotune", options_.selection.autotune,
                   "On CUDA, choose engines by timing them, not by heuristics");
    value("--seed", "N", "For weights and data (0)", [](Options& o, Text text, Text option) {
      o.selection.seed = whole_number(text, option, 0, int64_t{1} << 53);
    });
    return devices().precisions().batch();
  }

  Command& faults() {
    return list("--inject", "FAULT[=AMOUNT]", "Plant a real fault, such as heap-leak=64B, to see it caught",
                [](Options& o, Text text, Text) {
                  parse_fault(text);
                  o.selection.faults.push_back(text);
                });
  }

  Command& limits() {
    value("--timeout", "TIME", "End a case that takes longer",
          [](Options& o, Text text, Text option) { o.limits.timeout_seconds = parse_seconds(text, option); });
    return value("--memory-limit", "SIZE", "End a case that needs more on its device",
                 [](Options& o, Text text, Text option) { o.limits.memory_bytes = parse_bytes(text, option); });
  }

  Command& watchdog() {
    return value("--watchdog", "TIME", "End a case that makes no progress for this long (30s)",
                 [](Options& o, Text text, Text option) { o.limits.watchdog_seconds = parse_seconds(text, option); });
  }

  Command& shapes() {
    value(
        "--shapes", "FILE.csv", "Layers from a CSV file",
        [](Options& o, Text text, Text) { o.shape_files.push_back(text); }, true);
    return value(
        "--shape", "n=N,c=C,k=K,...", "One layer", [](Options& o, Text text, Text) { o.shapes.push_back(text); }, true);
  }

 private:
  CLI::App* app_;
  Options& options_;
};

void add_run(CLI::App& app, Options& options) {
  Command command(app, "run", "Soak, judge, save, and compare with the baseline", run, options);
  command.arguments("WHAT", "Suites, workloads and workload files (quick)")
      .list("--scenario", "steady|refit|threads|reshape|infer|all", "(steady)",
            [](Options& o, Text text, Text option) { add_enumerator(o.selection.scenarios, text, option); })
      .value("--steps", "N", "For each case",
             [](Options& o, Text text, Text option) {
               o.selection.steps = whole_number(text, option, 1, int64_t{1} << 50);
             })
      .duration("For each case, like 90s, 10m or 8h (5s)")
      .list("--launch", "graph|direct|all", "How CUDA runs a step (graph)",
            [](Options& o, Text text, Text option) { add_enumerator(o.selection.launches, text, option); })
      .value("--data", "DIR", "Train on an MNIST-style IDX set, and report test accuracy",
             [](Options& o, Text text, Text) { o.selection.data = text; })
      .computation()
      .limits()
      .watchdog()
      .faults()
      .baseline()
      .output();
  command.app().get_option("--steps")->excludes("--duration");
}

void add_baseline(CLI::App& app, Options& options) {
  const Command baseline(app, "baseline", "Keep results as baselines", nullptr, options);
  baseline.app().require_subcommand(1);
  Command(baseline.app(), "accept", "Keep a result as the baseline of its cases on its hardware", accept_baseline,
          options)
      .arguments("RESULT", "A result of run or plan", 1, 1)
      .value("--name", "NAME", "(default)", [](Options& o, Text text, Text) { o.baseline_name = text; })
      .value("--stack", "LABEL", "Of a result with several (the first)",
             [](Options& o, Text text, Text) { o.accepted_stack = text; })
      .store();
  Command(baseline.app(), "list", "List the baselines in the store", list_baselines, options).store();
}

void add_layer_commands(CLI::App& app, Options& options) {
  Command(app, "layers", "Time each pass of single layers; takes Google Benchmark's --benchmark_* flags", time_layers,
          options)
      .arguments("WORKLOAD", "Take the layers of these (all built-in ones, and shapes that have gone wrong before)")
      .shapes()
      .list("--layout", "nhwc|nchw", "Of convolutions (both)",
            [](Options& o, Text text, Text option) {
              if (text != "nhwc" && text != "nchw")
                throw InputError(fmt::format("{}: {:?} is neither nhwc nor nchw", option, text));
              if (std::ranges::count(o.layouts, text) == 0) o.layouts.push_back(text);
            })
      .computation()
      .host();
  Command(app, "verify", "Check outputs and gradients against the reference", verify, options)
      .arguments("WORKLOAD", "Check a whole step of these (the built-in layers)")
      .shapes()
      .value("--random", "N", "Seeded random layers",
             [](Options& o, Text text, Text option) { o.random_shapes = whole_number(text, option, 1, 100'000); })
      .computation()
      .limits()
      .watchdog()
      .faults()
      .output();
  Command(app, "plan", "Predict cuDNN's engines and the device memory, with no GPU", plan, options)
      .arguments("WORKLOAD", "(all built-in ones)")
      .value("--gpu", "h100|FILE", "A profile that doctor saved (h100)",
             [](Options& o, Text text, Text) { o.gpu = text; })
      .stacks()
      .precisions()
      .batch()
      .baseline()
      .output();
}

void add_watch(CLI::App& app, Options& options) {
  Command command(app, "watch", "Judge your own training program: trainsoak watch -- COMMAND", watch, options);
  command
      .value("--name", "NAME", "Save the result in the store, and compare it with its baseline",
             [](Options& o, Text text, Text) { o.watch.name = text; })
      .value("--step-regex", "RE", "Its first group is the step number in the program's output",
             [](Options& o, Text text, Text) { o.watch.step_pattern = text; })
      .value("--pid", "PID", "Watch a program that is already running",
             [](Options& o, Text text, Text option) { o.watch.pid = whole_number(text, option, 1, INT32_MAX); })
      .duration("Stop watching after this long, and end a COMMAND")
      .flag("--bisect", "Exit as `git bisect run` wants: 125 for a commit that cannot be judged", options.bisects)
      .flag("--cupti", "Count device memory inside the program, where NVML cannot tell it from others",
            options.watch.uses_cupti)
      .flag("!--no-probe", "Preload nothing, and leave the heap uncounted", options.watch.counts_heap)
      .batch("Samples in a step, to give samples a second")
      .limits()
      .baseline()
      .output();
  command.app().usage("Usage: trainsoak watch [OPTIONS] -- COMMAND...\n       trainsoak watch [OPTIONS] --pid PID");
  for (const char* other : {"--step-regex", "--cupti", "--timeout", "--memory-limit"})
    command.app().get_option("--pid")->excludes(other);

  Command(app, "analyze", "Judge a recorded memory trace, such as an nvidia-smi log", analyze, options)
      .arguments("TRACE", "A CSV file; - is standard input", 1, 1)
      .list("--columns", "NAME,...", "Name every column, as in timestamp,index,memory.used or step,-,rss_mib",
            [](Options& o, Text text, Text) { o.log.columns.push_back(text); })
      .value("--gpus", "N", "Rows take turns among this many GPUs, with no index to tell them apart",
             [](Options& o, Text text, Text option) { o.log.gpus = whole_number(text, option, 1, 256); })
      .output();
}

void add_commands(CLI::App& app, Options& options) {
  add_run(app, options);
  add_baseline(app, options);
  Command(app, "compare", "Compare two results, baselines or Google Benchmark files", compare, options)
      .arguments("BASE_NEW", "The base, then the new one: files, or names of baselines", 2, 2)
      .store()
      .output();
  const Command stacks(app, "stacks", "List the library stacks on this machine", nullptr, options);
  stacks.app().final_callback(
      [&options] { options.command = options.command != nullptr ? options.command : list_stacks; });
  Command(stacks.app(), "add", "Install a stack from conda-forge", add_stack, options)
      .arguments("LIBRARIES", "cuda=12.9 cudnn=9.10, or onednn=3.11", 1);
  add_layer_commands(app, options);
  add_watch(app, options);
  Command(app, "list", "List the built-in workloads and suites", list, options)
      .arguments("WORKLOAD", "Print this one's file", 0, 1);
  Command(app, "doctor", "Say what this machine has and lacks, and save each GPU's profile", doctor, options)
      .stacks()
      .store();
  Command(app, "selftest", "Prove that each check can fire on this machine", selftest, options).devices();
  Command(app, "schema", "Print the JSON Schema of results", print_schema, options);
}

// Two stacks with one label could not be told apart in a result.
void number_twins(std::vector<Stack>& stacks) {
  for (auto stack = stacks.begin(); stack != stacks.end(); ++stack) {
    const std::string label = stack->label;
    for (int n = 2; std::ranges::count(stacks.begin(), stack, stack->label, &Stack::label) > 0; ++n)
      stack->label = fmt::format("{}-{}", label, n);
  }
}

}  // namespace

Options parse_options(int count, char** words) {
  Options options;
  options.devices.stacks.clear();
  options.baseline_name = kDefaultBaseline;
  options.gpu = "h100";
  CLI::App app("Trains real networks in long loops, and says whether speed and memory hold.", "trainsoak");
  app.set_version_flag("--version", fmt::format("trainsoak {} ({})", this_build().version, this_build().commit));
  app.footer("Exit status: 0 passed, 1 failed, 2 bad usage or input, 3 could not judge.");
  app.require_subcommand(0, 1);
  add_commands(app, options);

  std::vector<std::string> ours;
  std::vector<std::string>& command_words = options.watch.command;
  const bool takes_benchmark_flags = count > 1 && std::string_view(words[1]) == "layers";
  std::span<char*> given = std::span(words, count).subspan(1);
  // CLI11 would read into a program's own arguments.
  const auto dashes = std::ranges::find(given, std::string_view("--"));
  if (count > 1 && std::string_view(words[1]) == "watch" && dashes != given.end()) {
    command_words.assign(dashes + 1, given.end());
    given = {given.begin(), dashes};
  }
  for (const std::string word : given) {
    (takes_benchmark_flags && word.starts_with("--benchmark_") ? options.benchmark_flags : ours).push_back(word);
  }
  std::ranges::reverse(ours);
  try {
    app.parse(ours);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see --help", error.what()));
  }
  if (options.command == nullptr) throw InputError("name a command, such as `trainsoak run`; --help lists them");
  if (options.devices.stacks.empty()) options.devices.stacks.emplace_back();
  number_twins(options.devices.stacks);
  options.selection.stacks = static_cast<int>(options.devices.stacks.size());
  return options;
}

}  // namespace trainsoak::cli
