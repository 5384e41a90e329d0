#!/usr/bin/env python3
"""Measure what `watch` and memray add to a training step. Run tools/test first, and nothing else meanwhile."""

import argparse
import contextlib
import math
import os
import pathlib
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from harness import TRAINSOAK

STEPPER = str(pathlib.Path(__file__).with_name("stepper.py"))
TURN_SECONDS = 0.25
TURNS = 24
WARM_STEPS = 20


class Runner:
    """A stepper. Whatever watches it shares its one core, and sleeps with it between its turns."""

    def __init__(self, process: subprocess.Popen[bytes], counter: int) -> None:
        self.process, self.counter = process, counter

    def steps(self) -> int:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.process.args!r} has ended")
        return int.from_bytes(os.pread(self.counter, 8, 0), sys.byteorder)

    def turn(self) -> tuple[float, int]:
        """The seconds that it was awake, and the steps that ended in them."""
        before, start = self.steps(), time.monotonic()
        os.killpg(self.process.pid, signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        os.killpg(self.process.pid, signal.SIGSTOP)
        return time.monotonic() - start, self.steps() - before


@contextlib.contextmanager
def started(command: list[str]) -> Iterator[Runner]:
    with tempfile.NamedTemporaryFile() as counter:
        counter.truncate(8)
        words = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *command, "--counter", counter.name]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, process_group=0) as process:
            try:
                yield Runner(process, counter.fileno())
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def step_seconds(commands: list[list[str]]) -> list[float]:
    """With one awake at a time, in an order drawn by lot, so that the machine's drift hits all alike."""
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(started(command)) for command in commands]
        starting = set(runners)
        while starting:
            time.sleep(TURN_SECONDS)
            for runner in [each for each in starting if each.steps() >= WARM_STEPS]:
                os.killpg(runner.process.pid, signal.SIGSTOP)
                starting.remove(runner)
        turns: dict[Runner, list[tuple[float, int]]] = {runner: [] for runner in runners}
        for _ in range(TURNS):
            for runner in random.sample(runners, len(runners)):
                turns[runner].append(runner.turn())
    return [sum(seconds for seconds, _ in own) / sum(steps for _, steps in own) for own in turns.values()]


def added(ratios: list[float]) -> str:
    """± is two standard errors."""
    logs = [math.log(ratio) for ratio in ratios]
    error = 2 * statistics.stdev(logs) / math.sqrt(len(logs))
    return f"{100 * math.expm1(statistics.mean(logs)):+.1f}% ± {100 * error:.1f}"


def measure(python: str, width: int, rounds: int) -> None:
    program = [STEPPER, "--width", str(width)]
    with tempfile.NamedTemporaryFile() as capture:
        alone, watched = [python, *program], [TRAINSOAK, "watch", "--", python, *program]
        profiled = [python, "-m", "memray", "run", "-qfo", capture.name, *program]
        rows = [step_seconds([alone, alone, watched, watched, profiled]) for _ in range(rounds)]
    ours, theirs = (
        added([statistics.mean(row[part]) / statistics.mean(row[:2]) for row in rows])
        for part in (slice(2, 4), slice(4, 5))
    )
    again = added([row[1] / row[0] for row in rows])
    step_ms = 1e3 * statistics.median(row[0] for row in rows)
    print(f"A step of {step_ms:.1f} ms: watched {ours}; memray {theirs}; alone again {again}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", required=True, help="a python that has PyTorch and memray")
    parser.add_argument("--widths", type=int, nargs="+", default=[96, 900], help="these give about 1 and 20 ms")
    parser.add_argument("--rounds", type=int, default=16)
    args = parser.parse_args()
    for each in args.widths:
        measure(args.torch, each, args.rounds)
