#!/usr/bin/env python3
"""Measure `trainsoak watch` on the programs in programs.py. Run tools/test first, and nothing else meanwhile."""

import argparse
import functools
import os
import pathlib
import tempfile

from harness import Record, accept, check, on_single_cores, run, tally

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
STEPS = r"--step-regex 'step (\d+)'"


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


if __name__ == "__main__":
    campaigns = {each.__name__: each for each in (verdicts, twin)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=campaigns)
    parser.add_argument("--torch", required=True, help="a python that has PyTorch")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    os.environ.pop("PYTHONUNBUFFERED", None)
    for name in args.names:
        campaigns[name](args.torch, args.rounds)
