#include "bench/store/suites/onnx.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <ranges>

#include "bench/base/file_descriptor.hpp"
#include "bench/base/small_files.hpp"
#include "bench/base/spawn.hpp"
#include "bench/probes/host.hpp"
#include "layers/input.hpp"

namespace trainsoak {

bool is_onnx(const std::string& name) { return boost::algorithm::iends_with(name, ".onnx"); }

std::string import_onnx(const std::string& path, const ImportOptions& options) {
  std::vector<std::string> command{helper_path("trainsoak-import"), path, options.loss ? name_of(*options.loss) : ""};
  for (const auto& [name, size] : options.sizes) command.insert(command.end(), {name, std::to_string(size)});
  const CommandOutput output = ask_program(command);
  if (!output.succeeded)
    throw InputError("{}: {}", path, output.error.empty() ? "is damaged; export it again" : output.error);
  for (const auto remark : std::views::split(output.error, '\n')) {
    if (!remark.empty()) write_all(STDERR_FILENO, std::format("trainsoak: {}: {}.\n", path, std::string_view(remark)));
  }
  return output.out;
}

}  // namespace trainsoak
