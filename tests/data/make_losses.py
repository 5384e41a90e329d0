#!/usr/bin/env python3
"""Write torch_losses.json: PyTorch's losses, in double precision, from our own first weights and batches.

Build the target dump-steps first.
"""

import json
import math
import pathlib
import subprocess
import sys

import torch

ROOT = pathlib.Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools/measure"))
import peer_models  # noqa: E402

BUILT_INS = ["gpt-small", "unet", "recommender"]
files = [ROOT / f"bench/store/workloads/{name}.json" for name in BUILT_INS]
stream = subprocess.Popen([ROOT / "build/tests/dump-steps", *files], stdout=subprocess.PIPE).stdout


def read(shape, channels_last=False):
    """We store the second axis last."""
    stored = [shape[0], *shape[2:], shape[1]] if channels_last else shape
    values = torch.frombuffer(bytearray(stream.read(4 * math.prod(shape))), dtype=torch.float32).double().view(stored)
    return values.movedim(-1, 1).contiguous() if channels_last else values


def losses_of(work):
    model = peer_models.TorchModel(work, lambda shape, _, is_filter: read(shape, is_filter), torch.float64)
    optimizer = peer_models.torch_optimizer(work, model.parameters)
    for _ in range(10):
        inputs = [read([work["batch"], *each["shape"]], peer_models.is_image(each)) for each in model.inputs]
        labels = read(model.label_shape, model.has_pixel_labels)
        optimizer.zero_grad()
        loss = model.loss(
            [x.long() if "vocabulary" in each else x for x, each in zip(inputs, model.inputs, strict=True)],
            labels.long() if model.classes else labels,
        )
        loss.backward()
        optimizer.step()
        yield round(loss.item(), 7)


lines = []
while line := stream.readline():
    work = json.loads(line)
    losses = list(losses_of(work))
    if b"dropout" not in line:
        lines.append(f'  "{work["name"]}": {losses if work["name"] in BUILT_INS else losses[:3]}')
pathlib.Path(__file__).with_name("torch_losses.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
