// tests/data/0.2.0 is a store that 0.2.0 wrote, with what its `compare` and `report` made of it.
#include <algorithm>

#include "bench/base/hash.hpp"
#include "bench/commands/common.hpp"
#include "bench/reports/terminal.hpp"
#include "tests/support/scratch.hpp"

namespace trainsoak::testing {
namespace {

namespace fs = std::filesystem;

const fs::path folder = TRAINSOAK_SOURCE "/tests/data/0.2.0";
const StoreChoice store{folder / "results"};

TEST(OldRelease, ItsResultsOpenWholeWithTheirVerdicts) {
  std::vector<fs::path> files{folder / "verify.json", folder / "analyze.json"};
  files.append_range(result_files(folder / "results/runs"));
  files.append_range(result_files(folder / "results/baselines/default"));
  ASSERT_EQ(files.size(), 8);
  for (const fs::path& file : files) {
    Result result = load_result(file);
    settle(result);
    EXPECT_EQ(to_json(result), read_file(file, 1)) << file;
  }
  EXPECT_EQ(Store(store.folder).run_files().size(), 4);
}

TEST(OldRelease, ItsBaselineMatchesAndComparesAsItDid) {
  const Case base = load_result(result_files(folder / "results/baselines/default").front()).cases.front();
  EXPECT_EQ(base.settings.content, hash_text(canonical_form(load_workload(folder / "tiny.json", {}))));
  std::string verdicts;
  for (const fs::path& file : result_files(folder / "results/runs")) {
    const Result result = compare("default", file, store);
    std::string line = std::format("{} {}", file.filename().string(), name_of(result.verdict));
    for (const Case& each : result.cases) {
      for (const Check& check : each.checks) {
        if (std::ranges::contains(std::array{kSpeed, kPeakMemory, kStartup, kSupport}, check.name))
          line += std::format(" {}={}", check.name, name_of(check.verdict));
      }
    }
    verdicts.insert(0, line + "\n");
  }
  EXPECT_EQ(verdicts, read_file(folder / "compared.txt", 1));
}

TEST(OldRelease, ItsRunsGiveTheSameReport) {
  ProgressLine progress;
  EXPECT_EQ(csv_report(report({store, {folder / "results/runs"}}, false, progress)),
            read_file(folder / "report.csv", 1));
}

}  // namespace
}  // namespace trainsoak::testing
