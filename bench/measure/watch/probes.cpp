#include "bench/measure/watch/probes.hpp"

#include <csignal>
#include <system_error>

#include "bench/base/spawn.hpp"
#include "bench/probes/host.hpp"
#include "kernels/text.hpp"

namespace trainsoak {
namespace {

std::string as_others_see(const FileDescriptor& file) { return std::format("/proc/{}/fd/{}", getpid(), file.get()); }

}  // namespace

Probes::Probes(bool counts_heap, bool uses_cupti) : board_file_(memfd_create("trainsoak-board", MFD_CLOEXEC)) {
  struct stat made{};
  constexpr off_t kWithLedgers = Board::ledger_offset(Board::kSlots);
  if (ftruncate(board_file_.get(), Board::may_grow_to(kWithLedgers) ? kWithLedgers : sizeof(Board)) == 0 &&
      fstat(board_file_.get(), &made) == 0)
    board_ = Board::map<Board>(board_file_.get(), 0);
  if (board_ == nullptr) throw std::system_error(errno, std::generic_category(), "cannot share memory with the probes");
  if (counts_heap || uses_cupti)
    environment_ = {{kBoardPath, as_others_see(board_file_)}, {kBoardInode, std::to_string(made.st_ino)}};
  if (uses_cupti) environment_["CUDA_INJECTION64_PATH"] = helper_path("libtrainsoak-cupti.so");
  if (!counts_heap) return;
  std::string probe = helper_path("libtrainsoak-heap.so");
  heap_probe_file_ = FileDescriptor(open(probe.c_str(), O_RDONLY | O_CLOEXEC));
  if (heap_probe_file_.get() < 0) throw std::system_error(errno, std::generic_category(), "cannot open " + probe);
  // The loader would split such a path.
  if (probe.find_first_of(" :") != std::string::npos) probe = as_others_see(heap_probe_file_);
  environment_["LD_PRELOAD"] = ahead_of_own(probe, "LD_PRELOAD");
  // A program built with AddressSanitizer otherwise refuses to start behind any preloaded library.
  environment_["ASAN_OPTIONS"] = ahead_of_own("verify_asan_link_order=0", "ASAN_OPTIONS");
}

Probes::~Probes() { munmap(board_, sizeof(Board)); }

std::optional<int64_t> Probes::heap_bytes(pid_t process, uint64_t stack_start) const {
  constexpr uint64_t kNear = 4096;
  const Board::Slot* const slot = board_->find(process);
  if (slot == nullptr || slot->stack - stack_start > kNear || !slot->heap.has_counted()) return std::nullopt;
  return slot->heap.total();
}

std::optional<int64_t> Probes::device_bytes(pid_t process) const {
  const Board::Slot* const slot = board_->find(process);
  // Callbacks that have never seen an allocation would prove nothing by staying flat.
  if (slot == nullptr || !slot->counts_device || slot->device_bytes == 0) return std::nullopt;
  return slot->device_bytes;
}

uint64_t Probes::program_number(pid_t process) const { return board_->find(process)->programs; }

SiteHistory Probes::new_site_history(pid_t process) const {
  return {board_file_.get(), Board::ledger_offset(board_->find(process) - board_->slots.data())};
}

void Probes::sweep(const std::function<bool(pid_t)>& is_wanted) const {
  for (size_t i = 0; i < Board::kSlots; ++i) {
    const pid_t owner = board_->owners[i];
    if (owner == 0 || kill(owner, 0) == 0 || errno != ESRCH || is_wanted(owner)) continue;
    fallocate(board_file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, Board::ledger_offset(i), sizeof(Ledger));
    board_->slots[i].stack = 0;
    board_->slots[i].counts_device = false;
    board_->owners[i] = 0;
  }
}

}  // namespace trainsoak
