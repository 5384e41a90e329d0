#include "library/tracing.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include "bench/probes/board.hpp"
#include "bench/probes/guest/forward_handles.hpp"
#include "bench/probes/guest/sampler.hpp"
#include "bench/probes/guest/stacks.hpp"

namespace trainsoak {
namespace {

constexpr int kEffort = 128;  // the verdict is in, and speed no longer matters

}  // namespace

const link_map* module_at(const void* address) {
  Dl_info unused{};
  void* module = nullptr;
  return dladdr1(address, &unused, &module, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(module) : nullptr;
}

void on_sample(int64_t /*now_ns*/) {}

Tracing::Tracing() : file_(memfd_create("trainsoak-ledger", MFD_CLOEXEC)) {
  if (Board::may_grow_to(sizeof(Ledger)) && ftruncate(file_.get(), sizeof(Ledger)) == 0)
    ledger_ = Board::map<Ledger>(file_.get(), 0);
}

// Another thread may still be in the middle of a sample, so only the pages go, and the addresses stay.
Tracing::~Tracing() {
  sample_into(nullptr);
  if (ledger_ == nullptr) return;
  madvise(ledger_, sizeof(Ledger), MADV_REMOVE);
  if (!has_started()) munmap(ledger_, sizeof(Ledger));
}

void Tracing::start(bool diverts_heap) {
  // A child would write into our ledger.
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { sample_into(nullptr); });
  std::map<std::string_view, void*> functions;
  for (const Forwarder& forwarder : handle_forwarders()) functions[forwarder.name] = forwarder.function;
  void* const self = dlopen(module_at(reinterpret_cast<const void*>(on_sample))->l_name, RTLD_NOW | RTLD_NOLOAD);
  for (const char* name :
       {"malloc", "calloc", "realloc", "free", "memalign", "aligned_alloc", "posix_memalign", "valloc"}) {
    if (diverts_heap && self != nullptr) functions[name] = dlsym(self, name);
  }
  diversion_.emplace(functions);
  sample_into(ledger_, kEffort);
}

}  // namespace trainsoak
