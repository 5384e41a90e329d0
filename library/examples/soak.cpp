// Soaks a step that keeps every batch, and prints the verdicts.
#include <iostream>
#include <list>
#include <trainsoak/soak.hpp>

int main() {
  std::list<std::vector<float>> batches;
  const trainsoak::Report report = trainsoak::soak([&] { batches.emplace_back(1000); }, {"keeps-batches", 5000});
  std::cout << report.summary();
  return report.passed() ? 0 : 1;
}
