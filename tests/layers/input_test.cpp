#include <zlib.h>

#include <algorithm>

#include "kernels/sampler.hpp"
#include "kernels/text.hpp"
#include "layers/trainer.hpp"
#include "tests/support/host_gpu.hpp"
#include "tests/support/scratch.hpp"

namespace trainsoak::testing {
namespace {

std::string workload_text(const std::string& layers, const std::string& input = "[2, 4, 4]",
                          const std::string& batch = "2") {
  return std::format(R"({{"batch": {}, "input": {}, "optimizer": {{"type": "sgd", "lr": 0.5}}, "layers": [{}]}})",
                     batch, input, layers);
}

Model build(const std::string& text) {
  const Workload workload = parse_workload(text, "net.json");
  return build_model(workload, {{workload.batch}}, {}, 0);
}

TEST(Workload, ErrorsNameTheFileThePlaceAndTheFix) {
  const std::string fc = R"({"type": "fc", "out": 3})";
  std::string many = fc;
  for (int i = 0; i < kMostLayers; ++i) many += "," + fc;
  const std::vector<std::pair<std::string, std::string>> cases{
      {workload_text(R"({"type": "conv", "out": 3, "kernel": 3, "strides": 2})"),
       R"(net.json: layers[0]: unknown key "strides"; the keys here are)"},
      {workload_text(R"({"type": "residual", "body": [{"type": "relu"}, {"type": "Conv"}]})"),
       "layers[0].body[1].type: must be one of fc, conv"},
      {workload_text(R"({"type": "conv", "out": "3", "kernel": 3})"),
       "layers[0].out: must be a number, without quotes"},
      {workload_text(R"({"type": "conv", "out": 2.5, "kernel": 3})"), "must be a whole number"},
      {workload_text(R"({"type": "conv", "kernel": 3})"), R"(lacks the key "out")"},
      {workload_text(R"({"type": "conv", "out": 3, "out": 4})"), R"(the key "out" twice)"},
      {workload_text(R"({"type": "conv", "out": 3, "kernel": 5})"), "layers[0]: the kernel spans 5"},
      {workload_text(R"({"type": "conv", "out": 3, "kernel": [1, 1, 1]})"), "kernel has 3 numbers"},
      {workload_text(R"({"type": "conv", "out": 3, "kernel": 1, "stride": 0})"), "stride: must be from 1"},
      {workload_text(R"({"type": "conv", "out": 3, "kernel": 1, "groups": 2})"), "groups (2) must divide"},
      {workload_text(R"({"type": "max_pool", "kernel": 2, "padding": 2})"), "at most half the kernel"},
      {workload_text(R"({"type": "residual", "body": [{"type": "conv", "out": 3, "kernel": 1}]})"),
       "yields [3, 4, 4] and the shortcut [2, 4, 4]"},
      {workload_text(R"({"type": "conv", "out": 3, "kernel": 1})"), "the loss needs [classes]"},
      {workload_text(fc), "put flatten or global_avg_pool before it"},
      {workload_text(R"({"type": "add"})"), "add takes 2 inputs and has 1"},
      {workload_text(R"({"type": "relu", "inputs": "later"})"), R"(no input or earlier layer has the name "later")"},
      {workload_text(R"({"type": "relu", "name": "a"}, {"type": "relu", "name": "a"})"), "layers[0] has this name too"},
      {workload_text(R"({"type": "relu"}, {"type": "tanh", "inputs": "input"})"), "layers[0]: nothing reads it"},
      {workload_text(R"({"type": "embedding", "out": 3})"), "embedding needs ids"},
      {workload_text(R"({"type": "reshape", "shape": [5, -1]})"), "[2, 4, 4] does not fill [5, -1]"},
      {workload_text(R"({"type": "transpose", "axes": [0, 0, 1]})"), "each of 0 to 2 once"},
      {workload_text(R"({"type": "softmax", "axis": 3})"), "has the axes 0 to 2"},
      {workload_text(R"({"type": "attention", "heads": 2})"), "attention needs [positions, 3 × width]"},
      {workload_text(R"({"type": "parameter", "shape": [3], "name": "p"}, {"type": "add", "inputs": ["input", "p"]})"),
       "do not fit together"},
      {workload_text(R"({"type": "fc", "out": 3, "name": "a"}, {"type": "fc", "out": 3, "weights": "a"})", "[4]"),
       "those that it names are 3 × 4"},
      {workload_text(
           R"({"type": "repeat", "times": 99, "body": [{"type": "repeat", "times": 99, "body": [{"type": "relu"}]}]})"),
       "limit of 4096 layers"},
      {workload_text(R"({"type": "relu"})", "[4]"), "nothing to train"},
      {workload_text(R"({"type": "batch_norm"})", "[4]", "1"), "raise the batch"},
      {workload_text(fc, "[16777216, 16777216, 16777216, 16777216]"), "over the limit of 2^40"},
      {workload_text(fc, "[4]", "1e30"), "batch: must be a whole number"},
      {workload_text(many, "[3]"), "limit of 4096 layers"},
      {std::string(100000, '['), "nests deeper than the limit"},
      {"{\n\"batch\": 2,\n}", "line 3"},
      {"", "net.json: is not valid UTF-8 JSON"},
  };
  for (const auto& entry : cases) EXPECT_TRUE(refuses([&] { build(entry.first); }, entry.second));
  EXPECT_TRUE(refuses([] { read_file("/dev/zero", 1); }, "over the limit of 1 MiB"));
}

TEST(Workload, SpellingDoesNotChangeWhatItIs) {
  const auto form = [](const std::string& text) { return canonical_form(parse_workload(text, "net.json")); };
  const std::string plain = form(workload_text(R"({"type": "max_pool", "kernel": 2})"));
  EXPECT_EQ(plain, form("\xEF\xBB\xBF// a note\r\n" +
                        workload_text(R"({"stride": [2, 2.0], "padding": 0, "kernel": 2, "type": "max_pool"})")));
  EXPECT_NE(plain, form(workload_text(R"({"type": "max_pool", "kernel": 2, "stride": 1})")));
}

TEST(Workload, RotatesImageSizesOnlyWhereTheWeightsAllow) {
  const auto shapes = [](const std::string& before_fc) {
    return rotating_shapes(
        parse_workload(workload_text(before_fc + R"(, {"type": "fc", "out": 3})", "[2, 8, 8]", "64"), "n"), true);
  };
  EXPECT_EQ(shapes(R"({"type": "flatten"})").size(), 4);
  EXPECT_EQ(shapes(R"({"type": "flatten"})").back().batch, 17);
  EXPECT_EQ(shapes(R"({"type": "global_avg_pool"})").back().quarters, 2);
}

TEST(MemoryPlan, BuffersThatLiveTogetherNeverOverlap) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    std::vector<BufferNeed> needs;
    for (uint64_t i = 0; i < 40; ++i) {
      const auto draw = [&](uint64_t which, int bound) {
        return static_cast<int>(random_bits(seed, 4 * i + which) % bound);
      };
      const int first = draw(0, 30);
      needs.push_back(draw(1, 8) == 0 ? BufferNeed{draw(2, 5000), 0, BufferNeed::kForever}
                                      : BufferNeed{draw(2, 5000), first, first + draw(3, 9)});
    }
    const MemoryPlan plan = plan_memory(needs);
    for (size_t a = 0; a < needs.size(); ++a) {
      ASSERT_EQ(plan.offsets[a] % kBufferAlignment, 0);
      ASSERT_LE(plan.offsets[a] + needs[a].bytes, plan.bytes);
      for (size_t b = 0; b < a; ++b) {
        const bool meet = needs[a].first <= needs[b].last && needs[b].first <= needs[a].last;
        const bool share = std::max(plan.offsets[a], plan.offsets[b]) <
                           std::min(plan.offsets[a] + needs[a].bytes, plan.offsets[b] + needs[b].bytes);
        ASSERT_FALSE(meet && share) << "seed " << seed;
      }
    }
  }
  EXPECT_EQ(plan_memory({{1024, 0, 1}, {512, 1, 2}, {1024, 2, 3}}).bytes, 1536);
}

// Images of two pixels, whose label says which is bright. The last of the 5 test labels is wrong.
class Idx : public ::testing::Test {
 protected:
  void SetUp() override {
    folder_.write("train-images-idx3-ubyte", header({4, 1, 2}) + std::string("\xFF\0\0\xFF\xFF\0\0\xFF", 8));
    folder_.write("train-labels.idx1-ubyte", header({4}) + std::string("\0\1\0\1", 4));
    folder_.write("t10k-images-idx3-ubyte", header({5, 1, 2}) + std::string("\0\xFF\0\xFF\xFF\0\xFF\0\xFF\0", 10));
    const std::string labels = header({5}) + std::string("\1\1\0\0\1", 5);
    gzFile packed = gzopen((folder_ / "t10k-labels-idx1-ubyte.gz").c_str(), "wb");
    gzwrite(packed, labels.data(), labels.size());
    gzclose(packed);
  }

  static std::string header(const std::vector<char>& sizes) {
    std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
    for (const char size : sizes) bytes += std::string{0, 0, 0, size};
    return bytes;
  }

  ::testing::AssertionResult refuses_with(const std::string& file, const std::string& content,
                                          const std::string& part) {
    SetUp();
    folder_.write(file, content);
    return refuses([&] { read_idx_folder(folder_.path(), workload_); }, part);
  }

  Scratch folder_;
  Workload workload_ = parse_workload(workload_text(R"({"type": "fc", "out": 2})", "[2]"), "net.json");
};

TEST_F(Idx, TrainsAndCountsEachTestSampleOnce) {
  const Dataset dataset = read_idx_folder(folder_.path(), workload_);
  const Model model = build_model(workload_, {{2}, {2, StepKind::test}}, dataset.counts(), 0);
  const auto backend = make_host_gpu();
  Trainer trainer(model, {.inspect = true}, *backend);
  trainer.start(&dataset);
  std::vector<StepRecord> records(51);
  trainer.program().run(std::vector(records.size(), 0), records);
  EXPECT_EQ(std::ranges::max(trainer.program().read(model.graph.steps[0].operations[0].outputs()[0])), 1);
  EXPECT_DOUBLE_EQ(trainer.accuracy(dataset), 0.8);
}

TEST_F(Idx, RefusesWhatIsDamagedOrDoesNotFit) {
  const std::string labels = "train-labels.idx1-ubyte";
  EXPECT_TRUE(refuses_with(labels, "<html>404</html>", labels + ": byte 0: this is not an IDX file"));
  EXPECT_TRUE(refuses_with(labels, header({4}) + "\1\1", "byte 10: the file ends too soon"));
  EXPECT_TRUE(refuses_with(labels, header({4}) + "\1\1\1\1\1", "goes on past"));
  EXPECT_TRUE(refuses_with(labels, header({3}) + "\1\1\1", "labels for 4 images"));
  EXPECT_TRUE(refuses_with(labels, header({4}) + "\1\1\7\1", "label 2 is 7"));
  EXPECT_TRUE(refuses_with("t10k-images-idx3-ubyte", header({5, 2, 2}), "change the workload's input"));
  const std::string packed = read_file(folder_ / "t10k-labels-idx1-ubyte.gz", 1);
  EXPECT_TRUE(refuses_with("t10k-labels-idx1-ubyte.gz", packed.substr(0, packed.size() - 6), "cut short"));
  EXPECT_TRUE(refuses_with("other-train-images-idx3-ubyte", "", "keep one set in a folder"));
}

}  // namespace
}  // namespace trainsoak::testing
