#pragma once

#include <optional>

#include "bench/base/file_descriptor.hpp"
#include "bench/probes/site_history.hpp"
#include "library/divert.hpp"

namespace trainsoak {

// A ledger for this process, and from `start` on, the sampling that fills it.
class Tracing {
 public:
  Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

  // It `diverts_heap` where the program's calls go past our malloc to glibc's.
  void start(bool diverts_heap);

  [[nodiscard]] bool has_started() const { return diversion_.has_value(); }
  // Null if the system has refused one.
  [[nodiscard]] Ledger* ledger() const { return ledger_; }
  SiteHistory& history() { return history_; }

 private:
  FileDescriptor file_;
  Ledger* ledger_ = nullptr;
  SiteHistory history_{file_.get(), 0};
  std::optional<Diversion> diversion_;
};

}  // namespace trainsoak
