#pragma once

#include "bench/measure/watch/probes.hpp"
#include "bench/measure/watch/process_tree.hpp"
#include "bench/probes/gpu_usage.hpp"
#include "bench/verdicts/programs.hpp"

namespace trainsoak {

// Records what a process tree holds, in all and process by process.
class Observer {
 public:
  // `probes` is null for a program that was already running. `gpus` was made before the program started.
  Observer(ProcessTree tree, const Probes* probes, GpuUsage& gpus)
      : tree_(std::move(tree)), probes_(probes), gpus_(gpus) {}

  // Gives false once no process is left.
  bool sample(double seconds);
  // Whatever can be said without the program's steps.
  void fill(Case& watched) const;

  [[nodiscard]] Recording recording() const;
  [[nodiscard]] int64_t ticks() const { return tree_.ticks(); }
  [[nodiscard]] double last_busy_seconds() const { return last_busy_seconds_; }
  [[nodiscard]] int64_t peak_bytes() const { return peak_rss_; }
  [[nodiscard]] std::vector<pid_t> living() const;

 private:
  struct History {
    std::string name{};
    bool is_forked = false;
    double first_seconds = 0;
    double last_seconds = 0;
    bool has_probe = false;
    Series series{64};
    uint64_t program_number = 0;
    std::optional<SiteHistory> sites{};
    int64_t modules = 0;
    std::vector<double> import_seconds{};
  };
  using Members = std::map<pid_t, ProcessTree::Member>;

  void look_around(const Members& members, double seconds);
  void read_gpus(const Members& members, Point& total);
  void read_ledger(pid_t id, History& history, Point& own);
  [[nodiscard]] std::vector<Survivor> survivors(const Point& from, const Point& to, Resource resource) const;
  [[nodiscard]] bool has_lasted(const History& history) const;

  ProcessTree tree_;
  const Probes* probes_;
  GpuUsage& gpus_;
  Series total_{kTracePoints};
  Series population_{64};
  std::map<pid_t, History> histories_;
  mutable Symbolizer symbolizer_{Symbolizer::Of::another_process};
  std::map<pid_t, int64_t> gpu_bytes_;  // of this sample
  Headroom headroom_;
  double seconds_ = 0;
  double next_look_seconds_ = 0;
  double next_gpu_seconds_ = 0;
  double loaded_seconds_ = 0;
  int64_t mapped_when_loaded_ = 0;
  double last_busy_seconds_ = 0;
  double longest_idle_seconds_ = 0;
  int64_t peak_rss_ = 0;
  int64_t peak_mapped_ = 0;
  bool uses_cuda_ = false;
  std::optional<bool> is_alone_on_gpu_;
  std::optional<std::string> own_allocator_;
  std::optional<std::string> python_version_;
};

}  // namespace trainsoak
