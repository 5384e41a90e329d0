#!/usr/bin/env python3
"""Time each command that reads users' files, on a usual input and on one ten times as large."""

import datetime
import json
import pathlib
import random
import subprocess
import tempfile
import time
from collections.abc import Callable

from harness import TRAINSOAK, run

START = datetime.datetime(2024, 1, 1, 2)


def store(folder: pathlib.Path, nights: int) -> None:
    """Nights of 100 cases, each a real result with its series and layers. A tenth of them slow down halfway."""
    result = run("run convnet --device cpu")
    del result["exit"], result["wall_s"]
    case = json.dumps({**result["cases"][0], "id": "@id", "step_ms": "@ms"})
    (folder / "runs").mkdir()
    noise = random.Random(0)
    for night in range(nights):
        times = [noise.gauss(4.4 if number < 10 and night > nights / 2 else 4, 0.08) for number in range(100)]
        cases = [case.replace("@id", f"case{number}").replace('"@ms"', f"{ms:.4f}") for number, ms in enumerate(times)]
        started = f"{START + datetime.timedelta(days=night):%FT%TZ}"
        text = json.dumps({**result, "started": started, "cases": "@cases"})
        (folder / f"runs/{night:04}.json").write_text(text.replace('"@cases"', f"[{','.join(cases)}]"))


def log(folder: pathlib.Path, rows: int) -> None:
    with open(folder / "gpu.csv", "w") as file:
        file.write("timestamp, index, name, utilization.gpu [%], memory.total [MiB], memory.used [MiB]\n")
        for row in range(rows):
            stamp = f"{START + datetime.timedelta(seconds=row // 4):%Y/%m/%d %T}.{row % 4:03}"
            file.write(f"{stamp}, {row % 4}, NVIDIA H100 80GB HBM3, 93 %, 81559 MiB, {20000 + row % 97} MiB\n")


def benchmarks(folder: pathlib.Path, count: int) -> None:
    rows = [{"name": f"conv/{number}", "real_time": 100 + number % 7} for number in range(count)]
    (folder / "rows.json").write_text(json.dumps({"context": {"date": "2026-01-01"}, "benchmarks": rows}))


def deep_model(folder: pathlib.Path, layers: int) -> None:
    body = [{"type": "fc", "out": 24}, {"type": "relu"}] * (layers // 2)
    model = {"batch": 8, "input": [24], "optimizer": {"type": "sgd"}, "layers": body}
    (folder / "deep.json").write_text(json.dumps(model))


def suite(folder: pathlib.Path, workloads: int) -> None:
    model = json.loads(subprocess.run([TRAINSOAK, "list", "resnet18"], capture_output=True, check=True).stdout)
    names = [f"net{number}.json" for number in range(workloads)]
    for name in names:
        (folder / name).write_text(json.dumps({**model, "name": name}))
    (folder / "suite.json").write_text(json.dumps({"workloads": names, "precisions": "all", "scenarios": "all"}))


def chatter(folder: pathlib.Path, lines: int) -> None:
    (folder / "lines").write_text("".join(f"epoch 1 step {number} loss 0.123456\n" for number in range(lines)))


INPUTS: list[tuple[Callable[[pathlib.Path, int], None], int, str, list[str]]] = [
    (store, 100, "nights of 100 cases", ["history --store .", "report --store ."]),
    (log, 100_000, "rows", ["analyze gpu.csv"]),
    (benchmarks, 5000, "benchmarks", ["compare rows.json rows.json", "report rows.json"]),
    (deep_model, 400, "layers", ["run deep.json --device cpu --steps 20", "verify deep.json --device cpu"]),
    (suite, 100, "workloads", ["run suite.json --dry-run"]),
    (chatter, 100_000, "lines", [r"watch --step-regex step.(\d+) -- cat lines"]),
    (lambda *_: None, 0, "", ["--help"]),
]


def seconds(command: str, folder: pathlib.Path) -> float:
    start = time.monotonic()
    quiet = subprocess.DEVNULL
    done = subprocess.run([TRAINSOAK, *command.split()], cwd=folder, stdout=quiet, stderr=quiet, check=False)
    if done.returncode not in (0, 3):
        raise SystemExit(f"{command} exited with {done.returncode}")
    return time.monotonic() - start


if __name__ == "__main__":
    print("| Command | Input | Seconds | With ten times the input |\n|---|---|--:|--:|")
    for make, size, unit, commands in INPUTS:
        times: dict[str, list[str]] = {command: [] for command in commands}
        for factor in (1, 10):
            with tempfile.TemporaryDirectory() as name:
                make(pathlib.Path(name), size * factor)
                for command in commands:
                    times[command].append(f"{seconds(command, pathlib.Path(name)):.2g}")
                    page = pathlib.Path(name, "report.html")
                    if command.startswith("report"):
                        times[command][-1] += f" (a page of {page.stat().st_size / 2**20:.1f} MiB)"
        for command, cells in times.items():
            print(
                f"| `{command.split()[0]}` | {f'{size:,} {unit}' if size else ''} | {' | '.join(cells)} |", flush=True
            )
