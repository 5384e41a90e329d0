#include "bench/base/hash.hpp"
#include "bench/base/units.hpp"
#include "bench/commands/common.hpp"
#include "bench/store/files.hpp"
#include "bench/store/shapes.hpp"
#include "bench/store/store.hpp"
#include "bench/store/suites/selection.hpp"
#include "kernels/text.hpp"
#include "tests/support/scratch.hpp"

namespace trainsoak::testing {
namespace {

constexpr const char* kVersion1 = TRAINSOAK_SOURCE "/tests/data/result-v1.json";

TEST(Units, ReadWhatPeopleType) {
  EXPECT_EQ(parse_seconds("1h30m", ""), 5400);
  EXPECT_EQ(parse_seconds(" 1.5 min", ""), 90);
  EXPECT_EQ(parse_bytes("6GiB", ""), int64_t{6} << 30);
  EXPECT_EQ(parse_bytes("10 kB", ""), 10000);
  for (const char* bad : {"", "0", "-5s", "1,5h", "1h30", "nan", "inf", "5 years"}) {
    EXPECT_TRUE(refuses([&] { parse_seconds(bad, "--duration"); }, "--duration: ")) << bad;
  }
}

TEST(Units, TextCannotLeakPathsOrSteerATerminal) {
  EXPECT_EQ(without_paths("/home/ann/lib/libx.so in a/b: '/opt/y'"), "libx.so in a/b: 'y'");
  EXPECT_EQ(without_paths(R"("/home/ann lee/libx.so" is)"), R"("libx.so" is)");
  EXPECT_EQ(printable("é\x1b[2J\xC2\x9B"), "é\\x1b[2J\\x9b");
  EXPECT_EQ(shell_word("it's $(x)"), R"('it'\''s $(x)')");
}

TEST(Result, Version1OpensWhole) { EXPECT_EQ(to_json(load_result(kVersion1)), read_file(kVersion1, 1)); }

TEST(Result, StoredBaselinesStillFindTheirWorkload) {
  EXPECT_EQ(hash_text(canonical_form(load_workload("mlp-small", {}))),
            load_result(kVersion1).cases.at(0).settings.content);
  const std::string text = R"({"batch": 1, "input": [2], "layers": [{"type": "relu"}], "optimizer": )";
  const auto form = [&](const char* optimizer) {
    return canonical_form(parse_workload(text + optimizer + "}", "net"));
  };
  EXPECT_TRUE(has(form(R"({"type": "adamw", "lr": 1e-4, "weight_decay": 5e-5})"), "adamw 0.0001 0 5e-05 "));
  EXPECT_TRUE(has(form(R"({"type": "sgd", "lr": 1e5, "momentum": 1e16})"), "sgd 100000 1e+16 0 "));
}

TEST(Result, PublishedOnesOpenWithTheirVerdictsAndTheirBaselineMatches) {
  const std::string folder = TRAINSOAK_SOURCE "/results/published/";
  for (const std::filesystem::path& file : result_files(folder)) {
    Result result = load_result(file);
    settle(result);
    EXPECT_EQ(to_json(result), read_file(file, 1)) << file;
  }
  const Baseline baseline = load_baseline({"no-store", folder + "nightly-baseline.json"});
  for (const Case& each : load_result(folder + "nightly-cpu.json").cases) {
    EXPECT_EQ(baseline.find(each) != nullptr, each.status == Status::ok) << each.id;
    EXPECT_EQ(hash_text(canonical_form(load_workload(each.settings.workload, {}))), each.settings.content);
  }
}

TEST(Result, SchemaInTheDocsIsCurrent) {
  EXPECT_EQ(read_file(TRAINSOAK_SOURCE "/docs/result.schema.json", 1), result_schema());
}

TEST(Result, RefusesWhatItCannotReadWhole) {
  const auto read_with = [](const std::string& from, const std::string& to) {
    return [=] {
      std::string text = read_file(kVersion1, 1);
      read_result(JsonField::parse(text.replace(text.find(from), from.size(), to), "r.json"));
    };
  };
  EXPECT_TRUE(refuses(read_with(R"("version": 1)", R"("version": 2)"), "upgrade"));
  EXPECT_TRUE(
      refuses(read_with("planned_bytes", "planed_bytes"), R"(r.json: cases[0].memory: unknown key "planed_bytes")"));
  EXPECT_TRUE(refuses(read_with(R"("step_ms": )", R"("step_ms": -)"), "must be above 0"));
  EXPECT_TRUE(refuses(read_with(R"("heap_low": [)", R"("heap_low": [1,)"), "as long as the lists beside it"));
}

TEST(Store, ANewBaselineReplacesOnlyItsOwnCases) {
  const Scratch scratch;
  const Store store(scratch.path());
  Result result = load_result(kVersion1);
  result.cases = {result.cases[0], result.cases[0], result.cases[0]};
  result.cases[1].id = "other";
  result.cases[2].id = "leaky";
  put_check(result.cases[2], {"leak.heap", Outcome::fail(), ""});
  put_check(result.cases[1], {"speed", Outcome::fail(), ""});
  EXPECT_EQ(store.accept(result, "default", {}).refused, std::vector<std::string>{"leaky: it failed leak.heap"});

  Result newer = result;
  newer.cases.resize(1);
  newer.cases[0].step_ms = 77;
  store.accept(newer, "default", {});
  const std::vector<Result> current = store.baseline("default");
  ASSERT_EQ(current.size(), 2);
  EXPECT_EQ(current[0].cases.at(0).step_ms, 77);
  EXPECT_EQ(current[1].cases.at(0).id, "other");

  store.accept(result, "default", {});
  EXPECT_EQ(store.baseline("default").size(), 1);
  EXPECT_EQ(store.replaced_baselines("default"), 2);
  EXPECT_TRUE(refuses([&] { store.accept(result, "../up", {}); }, "cannot name a baseline"));
}

TEST(Shapes, TextGivesTheSameShapeBack) {
  for (uint64_t number = 0; number < 500; ++number) {
    const SingleLayer layer = random_shape(4, number);
    const SingleLayer again = parse_shape(shape_text(layer));
    ASSERT_EQ(full_description(again.shape), full_description(layer.shape));
    ASSERT_EQ(again.shape.output_elements(), layer.shape.output_elements());
  }
}

TEST(Shapes, CsvReadsTheSameHoweverItWasSaved) {
  for (const char* text : {"n,c,k,w,filter_w\n2,3,4,9,3\n",
                           "\xEF\xBB\xBFMy layers\r\n\r\nN;C;K;W;Kernel W;Note\r\n2;3;4;9,00;3;\"a; b\"\r\n;;;;;\r\n",
                           "\tbatch\tin\tout\twidth\tfilter\r0\t 2\t\"3\"\t4.0\t9\t3"}) {
    const std::vector<SingleLayer> layers = read_shapes_csv(text, "s.csv");
    ASSERT_EQ(layers.size(), 1) << text;
    EXPECT_EQ(shape_text(layers[0]), "n=2,c=3,k=4,w=9,filter=3");
  }
  EXPECT_TRUE(refuses([] { read_shapes_csv("m,n,k\n1.760,2,3", "s.csv"); }, R"(s.csv: line 2: m is "1.760")"));
  EXPECT_TRUE(refuses([] { read_shapes_csv("m,n,k\n1,760,2,3", "s.csv"); }, "4 cells under 3 columns"));
  EXPECT_TRUE(refuses([] { read_shapes_csv("n,c,k,strid\n1,2,3,4", "s.csv"); }, R"("strid" is unknown)"));
  EXPECT_EQ(read_shapes_csv("n,c,k\n# note\n1.760E+03,2,3", "s.csv").at(0).shape.batch, 1760);
  EXPECT_TRUE(refuses([] { read_shapes_csv("n,c,k\n1.76E+03,2,3", "s.csv"); }, "write a whole number"));
  EXPECT_TRUE(refuses([] { read_shapes_csv("n,c,k\n#N/A,2,3\n1,2,3", "s.csv"); }, R"(line 2: n is "#N/A")"));
  EXPECT_TRUE(refuses([] { read_shapes_csv("1,2,3", "s.csv"); }, "has no header"));
}

TEST(Shapes, AMatrixProductIsOnePassOfItsLayer) {
  EXPECT_EQ(shape_text(parse_shape("m=2,n=3,k=5,a_t=1")), "n=3,c=5,k=2");
  EXPECT_EQ(shape_text(parse_shape("m=2,n=3,k=5")), "n=3,c=2,k=5");
  EXPECT_EQ(shape_text(parse_shape("m=2,n=3,k=5,b_t=1")), "n=5,c=2,k=3");
}

BenchmarkFile benchmarks(const std::string& rows, int cpus = 4) {
  return read_benchmark_json(std::format(R"({{"context": {{"num_cpus": {}}}, "benchmarks": [{}]}})", cpus, rows),
                             "b.json")
      .value_or(BenchmarkFile());
}

TEST(BenchmarkJson, JudgesEveryLayout) {
  const BenchmarkFile base = benchmarks(R"({"name": "units", "real_time": 2, "time_unit": "ms"},
      {"name": "old", "real_time": 10}, {"name": "old", "real_time": 11}, {"name": "old", "real_time": 500},
      {"name": "old_mean", "real_time": 173}, {"name": "old_stddev", "real_time": 280},
      {"name": "breaks", "real_time": 1}, {"name": "gone", "real_time": 1}, {"name": "fit_BigO", "big_o": "N"})");
  const BenchmarkFile now =
      benchmarks(R"({"name": "units", "real_time": 2010, "time_unit": "us", "threads": 1, "threads": 2},
      {"name": "old_median", "aggregate_name": "median", "real_time": 33}, {"name": "old_cv", "aggregate_name": "cv", "real_time": NaN},
      {"name": "breaks", "error_occurred": true, "error_message": "no memory"}, {"name": "new", "real_time": 1})");
  const Result result = compare_benchmarks(base, now);
  ASSERT_EQ(result.cases.size(), 3);
  EXPECT_EQ(result.cases[0].verdict, Verdict::pass);
  EXPECT_EQ(result.cases[1].verdict, Verdict::fail);
  EXPECT_NEAR(result.cases[1].checks[0].change_percent.value_or(0), 200, 1e-6);
  EXPECT_TRUE(has(result.cases[2].checks[0].summary, "no memory"));
  EXPECT_EQ(result.notes.at(0).summary, "Added: new");
  EXPECT_EQ(result.notes.at(1).summary, "Removed: gone");
  EXPECT_EQ(compare_benchmarks(base, benchmarks(R"({"name": "gone", "real_time": 9})", 64)).verdict,
            Verdict::inconclusive);
}

TEST(Shapes, ATotalIsNoLayer) {
  EXPECT_EQ(read_shapes_csv("name,n,c,k\nfirst,1,2,3\nTotal,1,2,3\n", "s.csv").size(), 1);
}

TEST(NvBench, IsComparedStateByState) {
  const auto file = [](const std::string& seconds) {
    return *read_benchmark_json(R"({"devices": [{"name": "H100"}], "benchmarks": [{"name": "copy", "states": [
      {"name": "Device=0 N=8", "is_skipped": true, "skip_reason": "too small", "summaries": null},
      {"name": "Device=0 N=9", "summaries": [
        {"tag": "nv/cold/sample_size", "data": [{"name": "value", "value": "100"}]},
        {"tag": "nv/cold/time/gpu/stdev/relative", "data": [{"name": "value", "value": "0.02"}]},
        {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": ")" +
                                    seconds + R"("}]}]}]}]})",
                                "n.json");
  };
  EXPECT_DOUBLE_EQ(file("1e-3").rows.at("copy/Device=0 N=9").relative_error.value_or(0), 0.002);
  EXPECT_EQ(compare_benchmarks(file("1e-3"), file("1.02e-3")).verdict, Verdict::pass);
  EXPECT_EQ(compare_benchmarks(file("1e-3"), file("1.3e-3")).verdict, Verdict::fail);
}

}  // namespace
}  // namespace trainsoak::testing
