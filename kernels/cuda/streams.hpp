#pragma once

#include "kernels/cuda/records.hpp"
#include "kernels/cuda/runtime.hpp"

namespace trainsoak::cuda {

// The stream that a step runs on, and a second for work that the step can go on without.
class Streams {
 public:
  Streams();

  // The side stream during run_aside(), and otherwise the main one.
  [[nodiscard]] cudaStream_t current() const { return current_; }
  [[nodiscard]] cudaStream_t side() const { return side_.get(); }
  // `work` starts once the main stream's earlier work is done.
  void run_aside(const std::function<void()>& work);
  // The main stream's later work starts once all but the last `left` calls of run_aside() are done. No more
  // than kMostAside may be left at any time.
  void join(int left);

 private:
  Stream main_ = make_stream();
  Stream side_ = make_stream();
  cudaStream_t current_ = main_.get();
  Event fork_;
  std::array<Event, kMostAside> ends_;
  int64_t begun_ = 0;
  int64_t joined_ = 0;
};

}  // namespace trainsoak::cuda
