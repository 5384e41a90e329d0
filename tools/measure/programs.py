#!/usr/bin/env python3
"""PyTorch training programs, each with a real fault or a harmless look-alike, for `trainsoak watch` to judge."""

import argparse
import collections
import io
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

STARTED = time.monotonic()
PAUSE_SECONDS = 0.2  # a longer step was stopped for another program's turn

import torch  # noqa: E402 (the import is part of the program's time)
from torch import nn  # noqa: E402
from torch.utils.data import DataLoader, Dataset  # noqa: E402


class Training:
    def __init__(self, seconds: float, steps: int | None) -> None:
        torch.manual_seed(0)
        self.seconds, self.most_steps, self.steps = seconds, steps, 0
        self.model = nn.Sequential(
            *(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(512, 10)),
        )
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.last_step_at, self.timed_seconds, self.timed_steps = STARTED, 0.0, 0

    def share_done(self) -> float:
        return self.steps / self.most_steps if self.most_steps else (time.monotonic() - STARTED) / self.seconds

    def batches(self) -> Iterator[Any]:
        while self.share_done() < 1:
            yield torch.randn(16, 3, 24, 24)

    def step(self, images: Any) -> Any:
        self.optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(images), torch.randint(10, (len(images),)))
        loss.backward()
        self.optimizer.step()
        self.steps += 1
        if self.steps % 10 == 0:
            print(f"step {self.steps} loss {loss.item():.6f}")
        self.time_step()
        return loss

    def time_step(self) -> None:
        now = time.monotonic()
        if now - self.last_step_at < PAUSE_SECONDS:
            self.timed_seconds += now - self.last_step_at
            self.timed_steps += 1
        self.last_step_at = now

    def through(self, loader: Any) -> None:
        while self.share_done() < 1:
            for images in itertools.takewhile(lambda _: self.share_done() < 1, loader):
                self.step(images)


class Images(Dataset):
    def __init__(self, count: int, keeps: bool) -> None:
        self.count, self.keeps = count, keeps
        self.kept: list[Any] = []

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        image = torch.randn(3, 24, 24)
        if self.keeps:
            self.kept.append(image[0, :4].clone())
        return image


def retained_graph(run: Training) -> None:
    total = torch.zeros(())
    for images in run.batches():
        total = total + run.step(images)


def worker_leak(run: Training) -> None:
    run.through(DataLoader(Images(4000, True), batch_size=16, num_workers=2, persistent_workers=True))


def late_leak(run: Training) -> None:
    kept = []
    for images in run.batches():
        run.step(images)
        if run.share_done() > 0.65:
            kept.append(images[:2].clone())


def python_objects(run: Training) -> None:
    """Small objects live in Python's arenas, where malloc does not see them."""
    chain: Any = None
    for images in run.batches():
        run.step(images)
        chain = (chain, tuple(images.flatten()[:50].tolist()), tuple(images.flatten()[50:100].tolist()))


def open_files(run: Training) -> None:
    logs = []
    for images in run.batches():
        run.step(images)
        if run.steps % 40 == 0:
            logs.append(open(__file__))  # noqa: SIM115 (this is the fault)


def rising_sawtooth(run: Training) -> None:
    """Each epoch's batches are released at its end, all but a few."""
    epoch: list[Any] = []
    kept = []
    for images in run.batches():
        run.step(images)
        epoch.append(images.repeat(2, 1, 1, 1))
        if len(epoch) == 300:
            kept.append(torch.cat(epoch[:60]))
            epoch.clear()


def steady(run: Training) -> None:
    losses = [run.step(images).item() for images in run.batches()]
    print(f"mean loss {sum(losses) / len(losses):.9f}")


def bounded_buffer(run: Training) -> None:
    buffer: collections.deque[Any] = collections.deque(maxlen=1500)
    for images in run.batches():
        buffer.append(images)
        run.step(images)


def late_evaluation(run: Training) -> None:
    held_out = None
    for images in run.batches():
        run.step(images)
        if held_out is None and run.share_done() > 0.75:
            held_out = torch.randn(8000, 3, 24, 24)
            with torch.no_grad():
                print("evaluated", sum(len(run.model(part)) for part in held_out.split(500)))


def sawtooth(run: Training) -> None:
    """TensorFlow.NET's issue 1190: batches are released only at the end of an epoch. `steady` is its fixed twin."""
    epoch: list[Any] = []
    for images in run.batches():
        run.step(images)
        epoch.append(images.repeat(4, 1, 1, 1))
        if len(epoch) == 400:
            epoch.clear()


def passing_workers(run: Training) -> None:
    run.through(DataLoader(Images(4000, False), batch_size=16, num_workers=2))


def slow_start(run: Training) -> None:
    """Loads its data for a quarter of the time, trains on batches of many sizes, and ends with a checkpoint."""
    data = []
    while run.share_done() < 0.3:
        data.append(torch.randn(24, 3, 24, 24))
        time.sleep(0.005)
    for _ in run.batches():
        run.step(data[run.steps % len(data)][: 1 + run.steps * 7 % 24])
    torch.save({"model": run.model.state_dict(), "data": data}, io.BytesIO())


Program = Callable[[Training], None]
LEAKING: list[Program] = [retained_graph, worker_leak, late_leak, python_objects, open_files, rising_sawtooth]
HARMLESS: list[Program] = [steady, bounded_buffer, late_evaluation, sawtooth, passing_workers, slow_start]

if __name__ == "__main__":
    programs = {each.__name__: each for each in LEAKING + HARMLESS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=programs)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--steps", type=int, help="in place of --seconds")
    args = parser.parse_args()
    training = Training(args.seconds, args.steps)
    programs[args.name](training)
    print(f"mean_seconds={training.timed_seconds / training.timed_steps}", file=sys.stderr)
