#!/usr/bin/env python3
"""Measure the naming of leaking lines, and `compare --command`. Run tools/test first, and nothing else meanwhile."""

import argparse
import ast
import functools
import pathlib
import re
import subprocess

from harness import BUILD, Record, on_single_cores, tally
from watching import STEPS

LINES = pathlib.Path(__file__).with_name("leaking_lines.py")
STEPPER = str(pathlib.Path(__file__).with_name("stepper.py"))
STAND_IN = BUILD.parent / "tests/python/stand_in/site-packages/torch"


def first_site(result: Record) -> Record:
    failed = [each for each in result["cases"][0]["checks"] if each["verdict"] == "fail" and each.get("sites")]
    return dict(failed[0]["sites"][0]) if failed else {}


def lines(python: str, rounds: int) -> None:
    """Each faulty program must fail with its marked line first, and its fixed twin must not fail."""
    marked = enumerate(LINES.read_text().splitlines(), 1)
    wanted = {found[1]: number for number, text in marked if (found := re.search(r" # (\w+)$", text))}
    names = [*wanted] * rounds
    for kind in ("leaks", "fixed"):
        results = on_single_cores([f"watch -- {python} {LINES} {name} {kind}" for name in names], "OMP_NUM_THREADS=1")
        for name, result in zip(names, results, strict=True):
            site = first_site(result)
            result["is_right"] = site.get("line") == wanted[name] if kind == "leaks" else result["exit"] == 0
            print(f"  {name} {kind}: exit {result['exit']}, {site.get('share_percent', 0):.0f}% {site.get('call', '')}")
        tally(kind, results, lambda result: bool(result["is_right"]))


def commands(python: str, rounds: int) -> None:
    """A program against itself, and against itself with 5% added to each step."""
    old = f"{python} {STEPPER} --without-torch"
    for title, options, count, status in (("5% slower", "--slower 0.05", 4 * rounds, 1), ("equal", "", 8 * rounds, 0)):
        line = f"compare --command '{old}' --command '{old} {options}' {STEPS} --duration 2s"
        tally(title, on_single_cores([line] * count), functools.partial(has_status, status))


def has_status(status: int, result: Record) -> bool:
    return bool(result["exit"] == status)


def parameters(file: pathlib.Path) -> dict[str, list[str]]:
    functions = [each for each in ast.parse(file.read_text()).body if isinstance(each, ast.FunctionDef)]
    found: dict[str, list[str]] = {}
    for function in functions:
        # The real _record_memory_history passes its arguments on to this.
        name = function.name.removesuffix("_impl")
        found.setdefault(name, []).extend(each.arg for each in function.args.args)
    return found


def stand_in(python: str, _rounds: int) -> None:
    """Each function, parameter and key of the tests' stand-in for PyTorch must be in the real one's source."""
    where = "import importlib.util; print(importlib.util.find_spec('torch').submodule_search_locations[0])"
    real = pathlib.Path(subprocess.check_output([python, "-c", where], text=True).strip())
    missing = []
    for ours, theirs in (("cuda/memory.py",) * 2, ("cuda/__init__.py",) * 2, ("_C.py", "_C/__init__.pyi")):
        known = parameters(real / theirs)
        for name, names in parameters(STAND_IN / ours).items():
            if name != "allocate" and (name not in known or not set(names) <= set(known[name])):
                missing.append(name)
    source = "".join((real / "cuda" / name).read_text() for name in ("__init__.py", "memory.py", "_memory_viz.py"))
    keys = set(re.findall(r'"([a-z_]+)"', (STAND_IN / "cuda/memory.py").read_text())) | {"_initialized"}
    missing += [key for key in keys if not re.search(rf"\b{key}\b", source)]
    print(f"Not in the real PyTorch: {missing or 'nothing'}")


if __name__ == "__main__":
    campaigns = {each.__name__: each for each in (lines, commands, stand_in)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=campaigns)
    parser.add_argument("--torch", required=True, help="a python that has PyTorch, JAX and memray")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    for name in args.names:
        campaigns[name](args.torch, args.rounds)
