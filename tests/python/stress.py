"""Allocates from threads that come and go, while it forks, starts programs, loads libraries and at last ends under
threads that still run. It must print "done", watched or not."""

import contextlib
import ctypes
import os
import subprocess
import sys
import threading
import time
import warnings
import zlib

warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
END = time.monotonic() + 0.25
DATA = os.urandom(1 << 16)
libc = ctypes.CDLL(None)


def allocate(depth):
    if depth:
        return next(allocate(depth - 1) for _ in "x")
    exec(compile("made = [str(each) * 20 for each in range(50)]", f"<made é {time.time()}>", "exec"), {})
    return zlib.decompress(zlib.compress(DATA, 1))  # without the GIL


def forever():
    while True:
        allocate(int(time.monotonic() * 1e6) % 60)


def brief_threads():
    with contextlib.suppress(RuntimeError):  # at the end, none can start
        while True:
            thread = threading.Thread(target=allocate, args=(3,), daemon=True)
            thread.start()
            thread.join()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def under_loaders_lock(*_):
    time.sleep(0.0005)  # the others allocate meanwhile
    return 1


sys.setswitchinterval(0.0005)
for work in (forever, forever, brief_threads):
    threading.Thread(target=work, daemon=True).start()
rounds = 0
while time.monotonic() < END or rounds < 2:
    rounds += 1
    libc.dl_iterate_phdr(under_loaders_lock, None)
    if (child := os.fork()) == 0:
        allocate(5)
        os._exit(0) if rounds % 2 else os.execv(sys.executable, [sys.executable, "-S", "-c", "bytes(1 << 20)"])
    assert os.waitpid(child, 0)[1] == 0
    subprocess.run(["true"], check=True)
print("done")
