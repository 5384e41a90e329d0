// Write two runs with --benchmark_out=FILE, and give both files to `trainsoak compare`.
#include <trainsoak/benchmark.hpp>
#include <vector>

static void make_batch(benchmark::State& state) {
  while (state.KeepRunning()) {
    std::vector<float> batch(1 << 20);
    benchmark::DoNotOptimize(batch);
  }
}

int main(int count, char** words) {
  trainsoak::MemoryManager memory;
  benchmark::RegisterMemoryManager(&memory);
  benchmark::RegisterBenchmark("make_batch", make_batch);
  benchmark::Initialize(&count, words);
  benchmark::RunSpecifiedBenchmarks();
}
