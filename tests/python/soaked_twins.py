"""For pytest, with the wheel installed. The first must fail, and the others pass."""

import logging
import warnings

kept = []


def test_leak(soak):
    soak(lambda: kept.append(bytearray(3000)))  # the leak


def test_twin(soak):
    kept.clear()
    soak(lambda: bytearray(3000))


def test_what_pytest_itself_keeps(soak):
    def step():
        logging.warning("slow")
        warnings.warn("old", DeprecationWarning, stacklevel=1)

    soak(step, seconds=0.5)
