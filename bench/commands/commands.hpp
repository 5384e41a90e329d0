#pragma once

#include "bench/measure/runs/schedule.hpp"
#include "bench/measure/slurm/scheduler.hpp"
#include "bench/measure/watch/watch.hpp"
#include "bench/reports/report.hpp"

// Each command is one function from a request to its result. Bad input throws InputError.
namespace trainsoak {

using Texts = std::vector<std::string>;
using OutputFiles = std::map<std::string, std::string>;  // by format; - is standard output

struct StoreChoice {
  std::string folder = "results";
  std::optional<std::string> baseline{};  // a name or a result file, in place of the store's default
};

// A result that has been saved, and lines that say where.
struct Saved {
  Result result;
  Texts remarks{};
};

// What a command that judges nothing has found.
struct Listing {
  std::vector<Texts> table{};  // its first row names the columns
  std::vector<size_t> numeric_columns{};
  Texts remarks{};
  bool is_of_use = true;
};

struct RunRequest {
  Selection selection{};
  DeviceChoice devices{};
  Limits limits{};
  StoreChoice store{};
  SlurmChoice slurm{};
  OutputFiles reports{};
  bool writes_page = true;
  bool resumes = false;
  Texts words{};  // that made this request, for Slurm's jobs and for --resume
};
Saved run(RunRequest request, Progress& progress);
Listing dry_run(RunRequest request, Progress& progress);

// What one Slurm job does of a run. Whoever sent the job gives the verdict.
struct RunPart {
  std::optional<std::string> file{};
  std::optional<std::pair<size_t, size_t>> share{};  // which of how many, if not all
};
// Gives whether it finished.
bool run_part(RunRequest request, const RunPart& part, Progress& progress);

struct RecalledCommand {
  std::filesystem::path folder;
  Texts words;
};
// For --resume with nothing named: how the store's last unfinished run was started.
std::optional<RecalledCommand> recall_command(const RunRequest& request);

struct LayerRequest {
  Selection selection{};
  DeviceChoice devices{};
  Texts shapes{};
  Texts shape_files{};
  int64_t random_shapes = 0;
};
Result verify(const LayerRequest& request, const Limits& limits, Progress& progress);
// Google Benchmark prints the times.
Verdict time_layers(const LayerRequest& request, Sweep sweep, Progress& progress);

struct PlanRequest {
  Selection selection{};
  DeviceChoice devices{};
  StoreChoice store{};
  std::string gpu = "h100";
};
Result plan(const PlanRequest& request, Progress& progress);

Saved watch(const WatchSpec& spec, const StoreChoice& store, const OutputFiles& reports, Progress& progress);
// A program that fails for reasons of its own says nothing of the fault that is being hunted.
bool only_crashed(const Case& watched);

struct LogRequest {
  std::string file{};
  // What the user says of a log that does not explain itself.
  Texts columns{};
  std::optional<size_t> gpus{};
};
// A case for each column of memory of each GPU or process.
Result analyze(const LogRequest& request);

struct AcceptRequest {
  std::string file{};
  std::string name = kDefaultBaseline;
  std::optional<std::string> stack{};
};
Verdict accept_baseline(const AcceptRequest& request, const StoreChoice& store, Progress& progress);
Listing list_baselines(const StoreChoice& store);
// Two results or baselines, or two files of Google Benchmark's.
Result compare(const std::string& base_name, const std::string& new_name, const StoreChoice& store);

struct CommandsRequest {
  Texts lines{};  // for a shell: the old one, then the new one
  std::optional<std::string> step_pattern{};
  std::optional<double> seconds{};  // of each one's run alone
  Limits limits{};
};
Saved compare_commands(const CommandsRequest& request, const OutputFiles& reports, Progress& progress);

// Stored runs: those in `files`, or else those in the store.
struct RunChoice {
  StoreChoice store{};
  Texts files{};
  std::optional<double> since{};  // seconds since 1970
};
struct History {
  std::vector<Change> changes;
  Listing listing;
};
History history(const RunChoice& runs, Progress& progress);
Listing set_aside(const std::string& run, const std::string& reason, const StoreChoice& store);
Report report(const RunChoice& runs, bool includes_watch, Progress& progress);

Listing list_built_ins();
Listing list_stacks();
Listing add_stack(const Texts& libraries);
Verdict doctor(const DeviceChoice& devices, const StoreChoice& store, Progress& progress);
// Passes if a clean run does and every check fires.
Verdict selftest(const DeviceChoice& devices, Progress& progress);

}  // namespace trainsoak
