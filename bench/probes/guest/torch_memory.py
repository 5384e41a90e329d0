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

# The probe puts these into our globals.
publish_total: Callable[[int], None] = globals()["publish_total"]
publish_site: Callable[[int, list[Line]], None] = globals()["publish_site"]

torch = sys.modules["torch"]
known_sites: set[tuple[Line, ...]] = set()
owns_history = False


def read_total() -> None:
    stats = map(torch.cuda.memory_stats_as_nested_dict, range(torch.cuda.device_count()))
    publish_total(sum(each["allocated_bytes"]["all"]["current"] for each in stats))


def read_sites() -> None:
    """The history holds a traceback for each live block, and no log of events. A program's own is left as it is."""
    global owns_history
    if not torch._C._cuda_isHistoryEnabled():
        torch.cuda.memory._record_memory_history("state", context="state", stacks="python", max_entries=1)
        owns_history = True
    held = dict.fromkeys(known_sites, 0)
    for segment in torch.cuda.memory._snapshot()["segments"]:
        for block in segment["blocks"]:
            if block["state"] == "active_allocated" and block.get("frames"):
                site = tuple((frame["filename"], frame["name"], frame["line"]) for frame in block["frames"])
                held[site] = held.get(site, 0) + block["size"]
    known_sites.update(held)
    for site, size in held.items():
        publish_site(size, list(site))


def end_history() -> None:
    global owns_history
    if owns_history:
        torch.cuda.memory._record_memory_history(None)
    owns_history = False
    known_sites.clear()


def follow() -> None:
    """On a thread of its own, which torch.compile, profilers and signal handlers do not reach."""
    reading = _thread.allocate_lock()
    # A thread that is inside PyTorch when Python ends would abort the program.
    atexit.register(reading.acquire, timeout=1)
    next_snapshot = 0.0
    with contextlib.suppress(Exception):
        while True:
            with reading:
                read_total()
                if (start := time.monotonic()) > next_snapshot:
                    next_snapshot = float("inf")
                    # The cudaMallocAsync back end keeps no history.
                    with contextlib.suppress(Exception):
                        read_sites()
                        next_snapshot = start + RESTS_PER_SNAPSHOT * (time.monotonic() - start)
            time.sleep(SECONDS_BETWEEN_READINGS)


if __name__ == "follow":
    follow()
