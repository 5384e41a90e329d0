#!/usr/bin/env python3
"""Measure `trainsoak watch` on the programs in programs.py. Run tools/test first, and nothing else meanwhile."""

import argparse
import functools
import os
import pathlib
import select
import signal
import statistics
import subprocess
import tempfile
import time

from harness import TRAINSOAK, Record, accept, check, on_single_cores, run, tally

PROGRAMS = str(pathlib.Path(__file__).with_name("programs.py"))
# The check that must fail, for each leaking program.
LEAKING = {
    "retained_graph": "leak.heap",
    "worker_leak": "leak.heap",
    "late_leak": "leak.heap",
    "python_objects": "leak.rss",
    "open_files": "leak.handles",
    "rising_sawtooth": "leak.heap",
}
HARMLESS = ["steady", "bounded_buffer", "late_evaluation", "sawtooth", "passing_workers", "slow_start"]
TURN_SECONDS = 0.25
STEPS = r"--step-regex step\s(\d+)"


def is_right(name: str, result: Record) -> bool:
    if name in HARMLESS:
        return bool(result["exit"] == 0)
    found = check(result, LEAKING[name])
    return found["verdict"] == "fail" and ("forked worker" in found.get("process", "")) == (name == "worker_leak")


def verdicts(python: str, rounds: int) -> None:
    """With default settings. A leak must also be put down to the right check and process."""
    names = [*LEAKING, *HARMLESS]
    commands = [f"watch -- {python} {PROGRAMS} {name}" for name in names * rounds]
    results = on_single_cores(commands, "OMP_NUM_THREADS=1")
    for place, name in enumerate(names):
        tally(name, results[place :: len(names)], functools.partial(is_right, name))


def twin(python: str, rounds: int) -> None:
    """The sawtooth, and the fixed program again, against a baseline of the fixed program."""
    with tempfile.TemporaryDirectory() as store:
        command = f"watch --name trainer {STEPS} -- {python} {PROGRAMS} --seconds 12"
        run(f"{command} steady", store=store)
        accept(store)
        faulty = [run(f"{command} sawtooth", store=store) for _ in range(rounds)]
        fixed = [run(f"{command} steady", store=store) for _ in range(rounds)]
    print(check(faulty[0], "peak_memory")["summary"])
    tally("sawtooth", faulty, lambda result: "sawtooth" in check(result, "peak_memory")["summary"])
    tally("fixed", fixed, lambda result: result["exit"] == 0)


def in_turns(commands: list[list[str]]) -> list[tuple[float, bytes]]:
    """Run the commands with only one awake at a time, so that the machine's drift hits all alike. Gives each one's
    time awake and its output."""
    files = [tempfile.TemporaryFile() for _ in commands]  # noqa: SIM115 (they go with this call)
    running = {}
    for place, command in enumerate(commands):
        running[place] = subprocess.Popen(command, stdout=files[place], stderr=subprocess.DEVNULL, process_group=0)
        os.killpg(running[place].pid, signal.SIGSTOP)
    awake = [0.0] * len(commands)
    while running:
        for place, process in list(running.items()):
            start = time.monotonic()
            os.killpg(process.pid, signal.SIGCONT)
            ending = os.pidfd_open(process.pid)
            has_ended = select.select([ending], [], [], TURN_SECONDS)[0]
            os.close(ending)
            awake[place] += time.monotonic() - start
            if has_ended:
                running.pop(place).wait()
            else:
                os.killpg(process.pid, signal.SIGSTOP)
    return [(seconds, os.pread(file.fileno(), 1 << 24, 0)) for seconds, file in zip(awake, files, strict=True)]


def overhead(python: str, rounds: int) -> None:
    """Whole runs of one program, alone and watched. All must print the very same losses."""
    program = [python, PROGRAMS, "steady", "--steps", "4000"]
    options = ["", STEPS]
    commands = [program, *([TRAINSOAK, "watch", *each.split(), "--", *program] for each in options)]
    runs = [in_turns(commands) for _ in range(2 * rounds)]
    for place, each in enumerate(options, 1):
        added = sorted(100 * (times[place][0] / times[0][0] - 1) for times in runs)
        print(f"watch {each}: {statistics.median(added):+.1f}% ({added[0]:+.1f}% to {added[-1]:+.1f}%)")
    print(f"Distinct outputs: {len({output for times in runs for _, output in times})}")


if __name__ == "__main__":
    campaigns = {each.__name__: each for each in (verdicts, twin, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=campaigns)
    parser.add_argument("--torch", required=True, help="a python that has PyTorch")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    os.environ.pop("PYTHONUNBUFFERED", None)
    for name in args.names:
        campaigns[name](args.torch, args.rounds)
