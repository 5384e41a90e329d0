"""Steps with one fault each: leaks.py NAME [SECONDS]. The line that must be named ends in the fault's name."""

import collections
import mmap
import multiprocessing
import os
import sys
import threading
import time

kept = []
window = collections.deque(maxlen=20)
never = threading.Event()


def healthy(count=0):
    window.append(bytearray(b"x" * 100_000))
    cycle = {"payload": [float(each) for each in range(100)]}
    cycle["self"] = cycle
    with open(__file__) as file:
        file.read()


def buffers(count=0):
    healthy()
    kept.append(bytearray(30_000))  # buffers


def objects(count=0):
    healthy()
    for _ in range(20):
        kept.append([(count + 0.5, str(each)) for each in range(10, 30)])  # objects


def mappings(count=0):
    kept.append(mmap.mmap(-1, 65536))  # mappings
    kept[-1].write(b"x" * 65536)


def files(count=0):
    healthy()
    if count % 10 == 0:
        kept.append(os.open(__file__, os.O_RDONLY))  # files


def threads(count=0):
    if count % 10 == 0:
        threading.Thread(target=never.wait, daemon=True).start()  # threads


def tensors(count=0):
    import torch

    torch.empty(5_000_000)
    kept.append(torch.empty(40_000))  # tensors


def freed_tensors(count=0):
    import torch

    window.append(torch.empty(40_000))


def in_worker():
    if not kept:
        kept.append(multiprocessing.get_context("fork").Pool(1))
    kept[0].apply(buffers)


def loop(step, seconds):
    end = time.monotonic() + seconds
    count = 0
    while time.monotonic() < end:
        step(count := count + 1)
        time.sleep(0.004)


if __name__ == "__main__":
    name, seconds = sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 3
    if name == "worker":
        worker = multiprocessing.get_context("fork").Process(target=loop, args=(buffers, seconds))
        worker.start()
        loop(healthy, seconds)
        worker.join()
    else:
        loop(globals()[name], seconds)
