#pragma once

#include <map>
#include <optional>
#include <string>

#include "layers/workload.hpp"

namespace trainsoak {

struct ImportOptions {
  std::map<std::string, int64_t> sizes{};  // the symbolic ones
  std::optional<LossKind> loss{};
};

bool is_onnx(const std::string& name);
// The text of a workload file. What the importer remarks goes to standard error.
std::string import_onnx(const std::string& path, const ImportOptions& options);

}  // namespace trainsoak
