"""What the measuring campaigns share."""

import concurrent.futures
import json
import os
import pathlib
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

BUILD = pathlib.Path(__file__).resolve().parents[2] / "build"
TRAINSOAK = str(BUILD / "bin/trainsoak")
FAULTY = f"LD_PRELOAD={BUILD}/tests/libfaulty-onednn.so"

Record = dict[str, Any]


def run(arguments: str, prefix: str = "", store: str | None = None) -> Record:
    """Run trainsoak, in an empty store unless given one. Gives the result, with its exit status and wall time."""
    with tempfile.TemporaryDirectory() as empty:
        verb, *rest = shlex.split(arguments)
        command = ["env", *prefix.split(), TRAINSOAK, verb, "--store", store or empty, "--json", "-", *rest]
        start = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 2:
        raise SystemExit(done.stderr)
    return {**json.loads(done.stdout), "exit": done.returncode, "wall_s": time.monotonic() - start}


def check(result: Record, name: str) -> Record:
    """The named check of the last case."""
    return next((each for each in result["cases"][-1]["checks"] if each["name"] == name), {"verdict": "absent"})


def complaints(result: Record) -> list[str]:
    checks = [(case["id"], each) for case in result["cases"] for each in case["checks"]]
    return [f"{name}: {each['summary']}" for name, each in checks if each["verdict"] in ("fail", "inconclusive")]


def accept(store: str) -> None:
    """Make the store's only result its baseline."""
    (result,) = pathlib.Path(store).glob("runs/*.json")
    subprocess.run([TRAINSOAK, "baseline", "accept", result, "--store", store], check=True, capture_output=True)


def on_single_cores(commands: list[str], prefix: str = "") -> list[Record]:
    """Long campaigns give each core a share of the runs, to save time. The results keep the order of the commands."""
    cpus = sorted(os.sched_getaffinity(0))

    def lane(first: int) -> list[Record]:
        return [run(command, f"{prefix} taskset -c {cpus[first]}") for command in commands[first :: len(cpus)]]

    with concurrent.futures.ThreadPoolExecutor(len(cpus)) as pool:
        lanes = list(pool.map(lane, range(len(cpus))))
    return [lanes[place % len(cpus)][place // len(cpus)] for place in range(len(commands))]


def tally(title: str, results: list[Record], is_right: Callable[[Record], bool]) -> None:
    walls = [result["wall_s"] for result in results]
    print(
        f"{title}: {sum(map(is_right, results))} of {len(results)}; exits {dict(Counter(r['exit'] for r in results))}; "
        f"median {statistics.median(walls):.1f} s, longest {max(walls):.1f} s",
        flush=True,
    )
    for result in results:
        if not is_right(result):
            print("   ", complaints(result) or [each["summary"] for each in result["cases"][-1]["checks"]], flush=True)
