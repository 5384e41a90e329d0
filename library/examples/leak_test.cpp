#include <deque>
#include <trainsoak/gtest.hpp>

TEST(ReplayBuffer, DoesNotLeak) {
  std::deque<std::vector<float>> buffer;
  const auto step = [&] {
    buffer.emplace_back(1000);
    if (buffer.size() > 500) buffer.pop_front();
  };
  EXPECT_TRUE(trainsoak::does_not_leak(step, {"replay-buffer", 5000}));
}
