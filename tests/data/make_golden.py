#!/usr/bin/env python3
"""Write golden.json: what PyTorch, in double precision, makes of three small workloads.

Weights and inputs are sine waves over their channels-last order, so that the file need not hold them.
"""

import json
import pathlib

import torch
from torch import nn

STEPS = 3


def layer(kind, **keys):
    return {"type": kind, **keys}


WORKLOADS = [
    {
        "batch": 3,
        "input": [2, 9, 8],
        "optimizer": {"type": "adamw", "lr": 0.01},
        "layers": [
            layer("conv", out=4, kernel=[3, 2], stride=[1, 2], padding=[2, 1], dilation=[2, 1]),
            layer("relu"),
            layer("max_pool", kernel=3, stride=2, padding=1),
            layer(
                "residual",
                body=[layer("conv", out=6, kernel=3, padding=1, groups=2, bias=False), layer("batch_norm")],
                shortcut=[layer("conv", out=6, kernel=1)],
            ),
            layer("relu"),
            layer("flatten"),
            layer("fc", out=5),
        ],
    },
    {
        "batch": 2,
        "input": [2, 4, 5, 4],
        "optimizer": {"type": "sgd", "lr": 0.1, "momentum": 0.9},
        "layers": [
            layer("conv", out=3, kernel=[2, 3, 1], padding=[1, 0, 0], bias=False),
            layer("batch_norm"),
            layer("gelu"),
            layer("max_pool", kernel=[2, 1, 2]),
            layer("global_avg_pool"),
            layer("fc", out=4),
        ],
    },
    {
        "batch": 4,
        "input": [3, 10],
        "optimizer": {"type": "sgd"},
        "layers": [
            layer("conv", out=3, kernel=4, stride=3, groups=3),
            layer("flatten"),
            layer("residual", body=[layer("fc", out=9, bias=False), layer("batch_norm"), layer("relu")]),
            layer("fc", out=3),
        ],
    },
]


class Apply(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def module_for(spec, x):
    options = {key: value for key, value in spec.items() if key not in ("type", "out", "kernel")}
    axes = max(x.dim() - 2, 1)
    return {
        "fc": lambda: nn.Linear(x.shape[1], spec["out"], **options),
        "conv": lambda: getattr(nn, f"Conv{axes}d")(x.shape[1], spec["out"], spec["kernel"], **options),
        "max_pool": lambda: getattr(nn, f"MaxPool{axes}d")(spec["kernel"], **options),
        "batch_norm": lambda: getattr(nn, f"BatchNorm{axes}d")(x.shape[1]),
        "relu": nn.ReLU,
        "gelu": nn.GELU,
        "flatten": lambda: Apply(lambda y: y.movedim(1, -1).flatten(1)),
        "global_avg_pool": lambda: Apply(lambda y: y.flatten(2).mean(2)),
        "residual": lambda: Apply(
            lambda y, shortcut, body: shortcut(y) + body(y),
            network(spec.get("shortcut", []), x),
            network(spec["body"], x),
        ),
    }[spec["type"]]()


def network(layers, x):
    modules = []
    for spec in layers:
        modules.append(module_for(spec, x).eval())
        x = modules[-1](x)
    return nn.Sequential(*modules)


def channels_last(tensor):
    return tensor.movedim(1, -1) if tensor.dim() > 2 else tensor


def fill(tensor, phase):
    view = channels_last(tensor.detach())
    index = torch.arange(view.numel(), dtype=torch.float64)
    view.copy_(0.5 * torch.sin(phase + 0.7 * index + 0.01 * index * index).reshape(view.shape))
    return tensor


def record(workload):
    x = torch.zeros(workload["batch"], *workload["input"])
    model = network(workload["layers"], x).train()
    for number, parameter in enumerate(model.parameters()):
        fill(parameter, number)
    settings = dict(workload["optimizer"])
    optimizer = {"adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[settings.pop("type")]
    optimizer = optimizer(model.parameters(), **settings)
    losses = []
    for step in range(STEPS + 1):  # the last is inference
        logits = model.train(step < STEPS)(fill(torch.zeros_like(x), 100 + step))
        loss = nn.functional.cross_entropy(logits, (torch.arange(len(x)) + step) % logits.shape[1])
        losses.append(loss.item())
        if step < STEPS:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    last = [channels_last(parameter).flatten()[-4:].tolist() for parameter in model.parameters()]
    return {"workload": json.dumps(workload), "losses": losses, "last_elements": last}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    golden = {"pytorch": torch.__version__, "cases": [record(workload) for workload in WORKLOADS]}
    pathlib.Path(__file__).with_name("golden.json").write_text(json.dumps(golden) + "\n")
