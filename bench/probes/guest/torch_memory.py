"""Reads PyTorch's CUDA allocator. The probe runs this inside a program that has already started to use it."""

import _thread
import atexit
import contextlib
import sys
import time
from collections.abc import Callable

Line = tuple[str, str, int]

SECONDS_BETWEEN_READINGS = 0.05
RESTS_PER_SNAPSHOT = 300  # times as long as it took
SHORTEST_WINDOW = 0.15  # seconds
RISES_BEFORE_HISTORY = 3
MOST_FRAMES = 96  # as in python.hpp

# The probe puts these into our globals.
publish_total: Callable[[int], None] = globals()["publish_total"]
publish_site: Callable[[int, list[Line]], None] = globals()["publish_site"]

torch = sys.modules["torch"]
known_sites: set[tuple[Line, ...]] = set()
owns_history = False
may_have_history = True


def read_total() -> int:
    stats = map(torch.cuda.memory_stats_as_nested_dict, range(torch.cuda.device_count()))
    total = int(sum(each["allocated_bytes"]["all"]["current"] for each in stats))
    publish_total(total)
    return total


def read_sites() -> None:
    """Our history holds a traceback for each live block, and no log of events. A program that has had one of its own,
    which may be huge, is left alone for good."""
    global owns_history, may_have_history
    if may_have_history and bool(torch._C._cuda_isHistoryEnabled()) != owns_history:
        owns_history = may_have_history = False
    if not may_have_history:
        return
    if not owns_history:
        torch.cuda.memory._record_memory_history("state", context="state", stacks="python", max_entries=1)
        owns_history = True
    snapshot = torch.cuda.memory._snapshot()
    if any(len(events) > 1 for events in snapshot["device_traces"]):
        owns_history = may_have_history = False
    held = dict.fromkeys(known_sites, 0)
    for block in (block for segment in snapshot["segments"] for block in segment["blocks"]):
        if block["state"] == "active_allocated" and block.get("frames"):
            # A frame with no line has 2**64 - 1.
            frames = block["frames"][:MOST_FRAMES]
            site = tuple((each["filename"], each["name"], each["line"] * (each["line"] < 2**31)) for each in frames)
            held[site] = held.get(site, 0) + block["size"]
    known_sites.update(held)
    for site, size in held.items():
        publish_site(size, list(site))


def end_history() -> None:
    global owns_history
    if owns_history:
        torch.cuda.memory._record_memory_history(None)
    owns_history = False


class Troughs:
    """The history makes each allocation take the GIL, so it is kept only while the troughs keep setting records."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.window_end = self.last_rise = self.low = self.record = 0.0
        self.rises = -1

    def are_rising(self, total: int) -> bool:
        age = time.monotonic() - self.start
        self.low = min(self.low, total)
        if age > self.window_end:
            if self.low > self.record:
                self.record, self.last_rise, self.rises = self.low, age, self.rises + 1
            self.low, self.window_end = total, age + max(SHORTEST_WINDOW, age / 16)
        return self.rises >= RISES_BEFORE_HISTORY and age < 1.5 * self.last_rise


def follow() -> None:
    """On a thread of its own, which torch.compile, profilers and signal handlers do not reach."""
    global may_have_history
    reading = _thread.allocate_lock()
    # A thread that is inside PyTorch when Python ends would abort the program.
    atexit.register(reading.acquire, timeout=1)
    troughs, next_snapshot = Troughs(), 0.0
    with contextlib.suppress(Exception):
        while True:
            with reading:
                if not troughs.are_rising(read_total()):
                    end_history()
                elif (start := time.monotonic()) > next_snapshot:
                    try:
                        read_sites()
                    except Exception:  # as with the cudaMallocAsync back end, which keeps no history
                        may_have_history = False
                        end_history()
                    next_snapshot = start + RESTS_PER_SNAPSHOT * (time.monotonic() - start)
            time.sleep(SECONDS_BETWEEN_READINGS)


if __name__ == "follow":
    follow()
