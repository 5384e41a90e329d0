"""Does this function leak? `trainsoak.soak(step)` calls it until it can tell, and names the line."""

import ctypes
import dataclasses
import gc
import json
import math
import pathlib
import threading
from collections.abc import Callable
from typing import Any

__all__ = ["InconclusiveError", "LeakError", "Report", "SoakError", "soak"]


@dataclasses.dataclass(frozen=True)
class Report:
    verdict: str  # pass, fail or inconclusive
    checks: list[dict[str, Any]]  # as in a result
    json: str = dataclasses.field(repr=False)  # a result, which the trainsoak command reads

    def summary(self) -> str:
        """A line for each check, those that gave the verdict first."""
        checks = sorted(self.checks, key=lambda check: check["verdict"] != self.verdict)
        return "\n".join(f"{check['name']} ({check['verdict']}): {check['summary']}" for check in checks)


class SoakError(AssertionError):
    """The step was not shown to be free of leaks."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return self.report.summary()


class LeakError(SoakError):
    """The step leaks."""


class InconclusiveError(SoakError):
    """The soak could not tell."""


# PyDLL keeps the GIL, and raises what the step raised.
_soak_callable = ctypes.PyDLL(str(pathlib.Path(__file__).with_name("libtrainsoak.so"))).trainsoak_soak_callable
_soak_callable.argtypes = (ctypes.py_object, ctypes.c_char_p, ctypes.c_int64, ctypes.c_double)
_soak_callable.restype = ctypes.py_object
_soaking = threading.Lock()


def soak(step: Callable[[], object], *, seconds: float = 2, steps: int | None = None, name: str = "step") -> Report:
    """Call `step()` again and again, and judge the memory, files and threads of the whole process between calls.

    It runs for `seconds`, or up to ten times as long if it needs to; with `steps`, for exactly that many calls.
    Raises LeakError or InconclusiveError, and whatever the step raises.
    """
    if not callable(step):
        raise TypeError(f"soak takes a function, as in soak(lambda: model(batch)), and got {type(step).__name__}")
    if not 0 < seconds < math.inf or (steps is not None and steps < 1):
        raise ValueError("seconds and steps must be above 0")
    if not _soaking.acquire(blocking=False):
        raise RuntimeError("only one soak can run at a time, since it measures the whole process")
    # Garbage is collected before each sample, which is quick once all older objects are set aside.
    freezes = gc.get_freeze_count() == 0
    try:
        gc.collect()
        gc.freeze()
        text = _soak_callable(step, name.encode(), steps or 0, seconds)
    finally:
        if freezes:
            gc.unfreeze()
        _soaking.release()
    result = json.loads(text)
    report = Report(result["verdict"], result["cases"][0]["checks"], text)
    if report.verdict != "pass":
        raise LeakError(report) if report.verdict == "fail" else InconclusiveError(report)
    return report
