// tests/data/onnx holds PyTorch's exports without their weights.
#include <ranges>

#include "tests/tools/command.hpp"

namespace trainsoak::testing {
namespace {

class Onnx : public Command {
 protected:
  Onnx() { std::filesystem::copy(TRAINSOAK_SOURCE "/tests/data/onnx", scratch_.path()); }

  void expect_in_every_export(const std::string& model, const std::map<std::string, int>& counts) {
    for (const char* way : {"dynamo", "unoptimized", "legacy"}) {
      const std::string file = std::format("{}-{}.onnx", model, way);
      ASSERT_EQ(shell("trainsoak import " + file), 0) << file;
      for (const auto& [text, count] : counts)
        EXPECT_EQ(std::ranges::distance(std::views::split(printed_, text)) - 1, count) << text << " in " << file;
      EXPECT_EQ(judge("verify " + file + " --device cpu --precision fp32 --batch 2"), 0) << file;
    }
  }
};

TEST_F(Onnx, ATransformerGetsWholeLayersAndItsTiedTable) {
  expect_in_every_export("gpt", {{R"("type":"attention","heads":4,"causal":true)", 2},
                                 {"layer_norm", 5},
                                 {"gelu", 2},
                                 {"approximate\":true", 1},
                                 {"\"fc\"", 9},
                                 {"\"weights\"", 1},
                                 {"matmul", 0},
                                 {"softmax", 0},
                                 {"transpose", 0}});
}

TEST_F(Onnx, AnEncoderSeesAllItsPositions) {
  expect_in_every_export("encoder", {{"\"attention\"", 2}, {"causal", 0}, {"layer_norm", 4}, {"matmul", 0}});
}

TEST_F(Onnx, AUNetKeepsItsBranches) {
  expect_in_every_export("unet",
                         {{"\"conv\"", 11}, {"conv_transpose", 1}, {"upsample", 1}, {"concat", 2}, {"silu", 5}});
}

TEST_F(Onnx, ARecommenderGetsItsTablesAndABinaryLoss) {
  expect_in_every_export("dlrm", {{"embedding", 3}, {"matmul", 1}, {"binary_cross_entropy", 1}, {"sigmoid", 0}});
}

TEST_F(Onnx, BagsGroupNormAndPaddingAreMadeOfOtherLayers) {
  expect_in_every_export("blend", {{R"("vocabulary":50,"shape":[5])", 1},
                                   {"layer_norm", 1},
                                   {"rms_norm", 1},
                                   {"concat", 3},
                                   {R"("bias":false)", 1},
                                   {"\"cross_entropy", 1}});
}

TEST_F(Onnx, FoldedBatchNormIsPointedOut) {
  EXPECT_EQ(shell("trainsoak import resnet18-dynamo.onnx"), 0);
  EXPECT_TRUE(printed_.contains("optimize=False"));
  EXPECT_EQ(shell("trainsoak import resnet18-unoptimized.onnx 2>&1 | grep -c -e batch_norm -e optimize="), 0);
  EXPECT_EQ(printed_, "20\n");
}

TEST_F(Onnx, ARunLearnsAndKeepsNoNameFromTheFile) {
  EXPECT_NE(judge("run gpt-legacy.onnx --device cpu --precision fp32 --steps 200"), 1);
  EXPECT_EQ(check("learning").verdict, Verdict::pass);
  EXPECT_EQ(shell("grep -q blocks gpt-legacy.onnx && ! grep -e blocks -e onnx:: -e \"$PWD\" out.json"), 0);
}

TEST_F(Onnx, EveryMissingOperationIsNamedAtOnce) {
  EXPECT_EQ(
      shell(
          R"(sed 's/\x22\x04Relu/\x22\x04Sinh/g; s/\x22\x03Mul/\x22\x03Min/g' unet-legacy.onnx >odd.onnx; trainsoak run odd.onnx)"),
      2);
  EXPECT_TRUE(printed_.contains("Sinh (node \"/stages."));
  EXPECT_TRUE(printed_.contains("Min (node"));
}

TEST_F(Onnx, BadFilesAndSizesAreRefused) {
  for (const auto& [script, cause] : std::map<std::string, std::string>{
           {"head -c 3000 gpt-legacy.onnx >bad.onnx; trainsoak run bad.onnx", "not a whole ONNX model"},
           {": >bad.onnx; trainsoak run bad.onnx", "not a whole ONNX model"},
           {"truncate -s 3G bad.onnx; trainsoak run bad.onnx", "limit of 2 GiB"},
           {"trainsoak run gpt-legacy.onnx --dim length=5", "no size named \"length\""}}) {
    EXPECT_EQ(shell(script), 2) << script;
    EXPECT_TRUE(printed_.contains(cause)) << printed_;
  }
}

}  // namespace
}  // namespace trainsoak::testing
