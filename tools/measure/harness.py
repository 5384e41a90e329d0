"""What the measuring campaigns share."""

import json
import pathlib
import subprocess
import tempfile
import time
from typing import Any

BUILD = pathlib.Path(__file__).resolve().parents[2] / "build"
TRAINSOAK = str(BUILD / "bin/trainsoak")
FAULTY = f"LD_PRELOAD={BUILD}/tests/libfaulty-onednn.so"

Record = dict[str, Any]


def run(arguments: str, prefix: str = "", store: str | None = None) -> Record:
    """Run trainsoak, in an empty store unless given one. Gives the result, with its exit status and wall time."""
    with tempfile.TemporaryDirectory() as empty:
        command = ["env", *prefix.split(), TRAINSOAK, *arguments.split(), "--store", store or empty, "--json", "-"]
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
