#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "bench/probes/source_frames.hpp"
#include "bench/worker/tracer.hpp"
#include "kernels/text.hpp"

namespace trainsoak {

CallSite identify(std::span<void* const> frames) {
  std::vector<std::pair<std::string, Dl_info>> known;
  std::vector<ptrdiff_t> offsets;
  for (void* const frame : frames) {
    Dl_info info{};
    // One back, since a call that never returns may be the last instruction of its function.
    if (dladdr(static_cast<char*>(frame) - 1, &info) == 0) continue;
    known.emplace_back(std::filesystem::path(info.dli_fname).filename(), info);
    offsets.push_back(static_cast<char*>(frame) - static_cast<char*>(info.dli_fbase));
  }
  if (known.empty()) return {"generated code", "an unnamed function"};
  auto frame = std::ranges::find_if(known, [](const auto& one) { return !is_plumbing(one.first); });
  if (frame == known.end()) frame = known.begin();
  CallSite site{frame->first, std::format("offset {:#x}", offsets[frame - known.begin()])};
  for (; frame != known.end() && frame->first == site.library; ++frame) {
    if (frame->second.dli_sname == nullptr) continue;
    site.function = function_title(frame->second.dli_sname);
    break;
  }
  return site;
}

}  // namespace trainsoak
