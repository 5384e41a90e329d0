#include "bench/store/stacks/stack.hpp"

#include "tests/support/scratch.hpp"

namespace trainsoak::testing {
namespace {

TEST(Stack, GathersWheelsAndLeavesOutRuntimesAndStubs) {
  const Scratch scratch;
  const std::string wheels = "env[1]/lib/python3.12/site-packages/nvidia/";
  for (const std::string& file : {wheels + "cu13/lib/libcudart.so.13", wheels + "cudnn/lib/libcudnn.so.9",
                                  std::string("env[1]/lib/libgomp.so.1"), std::string("env[1]/lib/libcuda.so.1"),
                                  std::string("more/libcudnn.so.9"), std::string("more/libdnnl.so.3.11")}) {
    scratch.write(file, "");
  }
  const Stack stack = scan_stack((scratch / "env[1]").string() + ":" + (scratch / "more").string());
  EXPECT_EQ(stack.label, "env[1]");
  EXPECT_TRUE(stack.holds(backend_named("cuda")) && stack.holds(backend_named("cpu")) &&
              !stack.holds(backend_named("opencl")));
  EXPECT_TRUE(stack.suits({.library = "libcudart.so.13"}) && !stack.suits({.library = "libcudart.so.12"}));
  EXPECT_EQ(stack.files.size(), 4);
  EXPECT_EQ(stack.files.at("libcudnn.so.9"), scratch / (wheels + "cudnn/lib/libcudnn.so.9"));
  EXPECT_FALSE(foreign_library(stack, {{stack.files.at("libcudnn.so.9")}, {"/usr/lib/libcuda.so.1"}}));
  EXPECT_EQ(foreign_library(stack, {{"/usr/lib/libcudnn_graph.so.9"}}), "/usr/lib/libcudnn_graph.so.9");
}

TEST(Stack, MayReplaceClblastOrTheDriverAlone) {
  const Scratch scratch;
  scratch.write("driver/etc/OpenCL/vendors/own.icd", "");
  scratch.write("blas/lib/libclblast.so.1.7.0", "");
  const Stack driver = scan_stack(scratch / "driver");
  const Stack blas = scan_stack(scratch / "blas");
  EXPECT_TRUE(driver.holds(backend_named("opencl")) && blas.holds(backend_named("opencl")));
  EXPECT_EQ(driver.environment.at("OCL_ICD_VENDORS"), scratch / "driver/etc/OpenCL/vendors");
  EXPECT_FALSE(foreign_library(driver, {{"/usr/lib/libclblast.so.1.5.2"}}));
  EXPECT_TRUE(foreign_library(blas, {{"/usr/lib/libclblast.so.1.5.2"}}));
}

TEST(Stack, TheDefaultOneMayNotMixTwoCudnns) {
  EXPECT_FALSE(foreign_library({}, {{"/a/libcudnn.so.9"}, {"/a/libcudnn_graph.so.9"}, {"/b/libcublasLt.so.13"}}));
  EXPECT_EQ(foreign_library({}, {{"/a/libcudnn.so.9"}, {"/b/libcudnn_graph.so.9"}}), "/b/libcudnn_graph.so.9");
}

}  // namespace
}  // namespace trainsoak::testing
