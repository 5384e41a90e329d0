"""The fixture `soak`."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import pytest

import trainsoak


class Soak(Protocol):
    def __call__(
        self, step: Callable[[], object], *, seconds: float = 2, steps: int | None = None
    ) -> trainsoak.Report: ...


def _first_from_each_line() -> Callable[[str, int], bool]:
    seen: set[tuple[str, int]] = set()

    def is_first(file: str, line: int) -> bool:
        count = len(seen)
        seen.add((file, line))
        return len(seen) > count

    return is_first


@contextlib.contextmanager
def _recording_each_line_once() -> Iterator[None]:
    """pytest keeps every warning and log record, which is no leak of the step's."""
    show, is_new_warning = warnings.showwarning, _first_from_each_line()

    def show_once(message: Warning | str, category: type[Warning], filename: str, lineno: int, *rest: Any) -> None:
        if is_new_warning(filename, lineno):
            show(message, category, filename, lineno, *rest)

    def new_filter() -> Callable[[logging.LogRecord], bool]:
        is_new = _first_from_each_line()
        return lambda record: is_new(record.pathname, record.lineno)

    with contextlib.ExitStack() as undo:
        undo.enter_context(pytest.MonkeyPatch.context()).setattr(warnings, "showwarning", show_once)
        for handler in logging.getLogger().handlers:
            if type(handler).__module__ == "_pytest.logging":
                handler.addFilter(own_filter := new_filter())
                undo.callback(handler.removeFilter, own_filter)
        yield


@pytest.fixture
def soak(request: pytest.FixtureRequest) -> Soak:
    """Fails the test unless a function is shown not to leak: soak(lambda: model(batch))."""

    def run(step: Callable[[], object], *, seconds: float = 2, steps: int | None = None) -> trainsoak.Report:
        __tracebackhide__ = True
        try:
            with _recording_each_line_once():
                return trainsoak.soak(step, seconds=seconds, steps=steps, name=request.node.name)
        except trainsoak.SoakError as error:
            raise pytest.fail.Exception(str(error)) from None

    return run
