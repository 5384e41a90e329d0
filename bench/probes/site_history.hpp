#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "bench/probes/ledger.hpp"
#include "bench/probes/source_frames.hpp"

namespace trainsoak {

// A call stack whose holding has changed.
struct Survivor {
  double amount = 0;
  std::vector<SourceFrame> frames{};           // the innermost first
  std::optional<std::string> unread_python{};  // the version of one whose frames could not be read
};

// Follows one process's ledger over a run, in memory that does not grow with it. The process may write anything there.
class SiteHistory {
 public:
  struct Reading {
    int64_t own_bytes = 0;  // the ledger's part of the process's resident memory
    int64_t python_modules = 0;
    int64_t python_object_bytes = 0;
    std::optional<int64_t> tensor_bytes{};
    std::string python_version{};
  };

  // The ledger lies at `offset` in `file`, which must outlive this.
  SiteHistory(int file, off_t offset) : file_(file), offset_(offset) {}

  [[nodiscard]] Reading read() const;
  // `x` is any measure of the run that rises.
  void sample(double x);
  // The stacks that changed most between `from` and `to`, each with its change for one unit of x.
  [[nodiscard]] std::vector<Survivor> survivors(double from, double to, std::span<const Held> kinds,
                                                Symbolizer& symbolizer) const;

 private:
  // The least that each stack held in some neighbouring samples, which leaves out what a step has in hand.
  struct Row {
    double first_x;
    double last_x;
    std::vector<int64_t> amounts;

    void merge(const Row& later);
  };

  template <class Value>
  [[nodiscard]] std::vector<Value> load(size_t at, size_t count) const;
  [[nodiscard]] std::string text_at(Ledger::Place place) const;
  [[nodiscard]] std::vector<SourceFrame> frames_of(Ledger::Place place, Symbolizer& symbolizer) const;

  int file_;
  off_t offset_;
  std::vector<Row> rows_;
  int64_t samples_per_row_ = 1;
  int64_t samples_in_last_row_ = 0;
};

}  // namespace trainsoak
