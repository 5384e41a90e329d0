#!/usr/bin/env python3
"""A training loop for measuring what watching costs and what a comparison can see."""

import argparse
import itertools
import mmap
import time
from collections.abc import Callable

PAUSE_SECONDS = 0.2  # a longer step was stopped for another program's turn


def torch_step(width: int) -> Callable[[], float]:
    import torch

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(width, width), torch.nn.ReLU(), torch.nn.Linear(width, 10))
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(torch.randn(128, width)), torch.randint(10, (128,)))
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def plain_step(width: int) -> Callable[[], float]:
    """Fits a line by gradient descent, and starts in no time."""
    points = [(each / 100 / width, 3 * each / 100 / width) for each in range(100 * width)]
    slope = 0.0

    def step() -> float:
        nonlocal slope
        errors = [(slope * x - y) * x for x, y in points]
        slope -= 0.001 * sum(errors) / len(errors)
        return (slope - 3) ** 2

    return step


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=192)
    parser.add_argument("--counter", type=argparse.FileType("r+b"), help="a file that is kept at the step's number")
    parser.add_argument("--slower", type=float, default=0, help="the share of its time that each step adds")
    parser.add_argument("--without-torch", action="store_true")
    args = parser.parse_args()
    train = (plain_step if args.without_torch else torch_step)(args.width)
    counter = memoryview(mmap.mmap(args.counter.fileno() if args.counter else -1, 8)).cast("q")
    for number in itertools.count(1):
        start = time.monotonic()
        loss = train()
        end = (now := time.monotonic()) + args.slower * min(now - start, PAUSE_SECONDS)
        while time.monotonic() < end:
            pass
        counter[0] = number
        if number % 10 == 0:
            print(f"step {number} loss {loss:.6f}")
