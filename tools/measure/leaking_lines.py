#!/usr/bin/env python3
"""leaking_lines.py NAME leaks|fixed: training loops with a fault and its fix. The line at fault ends in "# NAME"."""

import functools
import io
import itertools
import logging
import logging.handlers
import queue
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

SECONDS = 10
kept: list[Any] = []
model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def train(batch: Any) -> Any:
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(batch), torch.zeros(len(batch), dtype=torch.long))
    loss.backward()
    optimizer.step()
    return loss


def steps() -> Iterator[tuple[int, Any]]:
    end = time.monotonic() + SECONDS
    for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
        train(batch := torch.randn(32, 256))
        yield number, batch


def evaluation_with_gradients(leaks: bool) -> None:
    total = torch.zeros(())
    for number, batch in steps():
        with torch.set_grad_enabled(leaks):
            if number % 4 == 0:
                total = total + model(batch).mean()  # evaluation_with_gradients


def hidden_state(leaks: bool) -> None:
    cell, state = nn.GRUCell(256, 32), torch.zeros(4, 32)
    for _, batch in steps():
        state = cell(batch[:4].clone(), state if leaks else state.detach())  # hidden_state


def hook(leaks: bool) -> None:
    def record(_module: Any, _inputs: Any, output: Any) -> None:
        kept.append(output.detach()[:4].clone())  # hook

    model[0].register_forward_hook(record)
    for _ in steps():
        del kept[: 0 if leaks else -1]


def view_of_large_tensor(leaks: bool) -> None:
    for _, batch in steps():
        scores = batch @ batch.T.repeat(1, 4)  # view_of_large_tensor
        kept[len(kept) if leaks else 0 :] = [scores[0, :2]]


def moving_average(leaks: bool) -> None:
    average = torch.zeros(10, 512)
    for _ in steps():
        with torch.set_grad_enabled(leaks):
            average = 0.99 * average + (0.01 * model[2].weight).tanh()  # moving_average


def checkpoints_in_memory(leaks: bool) -> None:
    for number, _ in steps():
        if number % 50 == 0:
            torch.save(model.state_dict(), buffer := io.BytesIO())  # checkpoints_in_memory
            kept[len(kept) if leaks else 0 :] = [buffer]


def metrics_as_dictionaries(leaks: bool) -> None:
    for number, batch in steps():
        kept.append({f"feature/{at}": (number, at + 0.5) for at in range(len(batch))})  # metrics_as_dictionaries
        del kept[: 0 if leaks else -100]


def predictions_as_lists(leaks: bool) -> None:
    for _, batch in steps():
        kept.extend(batch[:8, :30].tolist())  # predictions_as_lists
        del kept[: 0 if leaks else -100]


def log_records(leaks: bool) -> None:
    records: queue.Queue[Any] = queue.Queue()
    (log := logging.getLogger("training")).addHandler(logging.handlers.QueueHandler(records))
    for number, batch in steps():
        log.warning("step %d saw %s", number, batch[0].tolist())  # log_records
        if not leaks:
            records.get()


def unbounded_cache(leaks: bool) -> None:
    @functools.lru_cache(maxsize=None if leaks else 64)
    def mask(seed: int) -> Any:
        return np.random.default_rng(seed).random(1024)  # unbounded_cache

    for number, _ in steps():
        mask(number)


def growing_array(leaks: bool) -> None:
    seen = np.zeros((0, 256), np.float32)
    for _, batch in steps():
        seen = np.concatenate([seen if leaks else seen[-50:], batch[:1].numpy()])  # growing_array


class Crops(Dataset):
    def __init__(self, leaks: bool) -> None:
        self.leaks = leaks

    def __len__(self) -> int:
        return 10**7

    def __getitem__(self, index: int) -> Any:
        picture = np.random.default_rng(index).random(256, np.float32)  # cache_in_worker
        kept[len(kept) if self.leaks else 0 :] = [picture]
        return torch.tensor(picture)


def cache_in_worker(leaks: bool) -> None:
    for _, batch in zip(steps(), DataLoader(Crops(leaks), batch_size=8, num_workers=2), strict=False):
        train(batch)


def scratch_files(leaks: bool) -> None:
    for number, _ in steps():
        if number % 100 == 0:
            kept[len(kept) if leaks else 0 :] = [tempfile.TemporaryFile()]  # noqa: SIM115 # scratch_files


def sockets(leaks: bool) -> None:
    for number, _ in steps():
        if number % 100 == 0:
            kept[len(kept) if leaks else 0 :] = socket.socketpair()  # sockets


def thread_pools(leaks: bool) -> None:
    for number, batch in steps():
        if number % 100 == 0:
            kept.append(ThreadPoolExecutor(1))
            kept[-1].submit(len, batch).result()  # thread_pools
            if not leaks:
                kept.pop().shutdown()


def timers(leaks: bool) -> None:
    for number, _ in steps():
        if number % 100 == 0:
            timer = threading.Timer(3600, print)
            timer.daemon = True
            timer.start()  # timers
            if not leaks:
                timer.cancel()


def jax_results(leaks: bool) -> None:
    import jax

    gradient = jax.jit(jax.grad(lambda weights, batch: jax.numpy.tanh(batch @ weights).mean()))
    weights = jax.numpy.ones((256, 16))
    for _, batch in steps():
        change = gradient(weights, batch.numpy()).block_until_ready()  # jax_results
        weights = weights - 0.01 * change
        kept[len(kept) if leaks else 0 :] = [change]


if __name__ == "__main__":
    program: Callable[[bool], None] = globals()[sys.argv[1]]
    program(sys.argv[2] == "leaks")
