#!/usr/bin/env python3
"""Export models from PyTorch in three ways, and see that each is imported, learns and passes `verify`."""

import argparse
import json
import pathlib
import subprocess
from collections.abc import Callable
from typing import Any

import torch
from harness import BUILD, TRAINSOAK
from torch import nn
from torch.nn import functional

WAYS: dict[str, dict[str, Any]] = {
    "dynamo": {"dynamo": True},
    "unoptimized": {"dynamo": True, "optimize": False},
    "legacy": {"dynamo": False, "opset_version": 14},
}


def conv_norm(inner: int, outer: int, kernel: int = 3, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(inner, outer, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outer))


class Block(nn.Module):
    def __init__(self, inner: int, outer: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_norm(inner, outer, stride=outer // inner), nn.ReLU(), conv_norm(outer, outer))
        self.shortcut = nn.Identity() if inner == outer else conv_norm(inner, outer, 1, 2)

    def forward(self, x: Any) -> Any:
        return (self.body(x) + self.shortcut(x)).relu()


def resnet18() -> tuple[Any, tuple[Any, ...]]:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)]
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head), (torch.randn(4, 3, 64, 64),)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        pairs = [(3, 8), (8, 16), (16, 32), (32, 16), (24, 8)]
        self.stages = nn.ModuleList(
            nn.Sequential(conv_norm(a, b), nn.ReLU(), conv_norm(b, b), nn.SiLU()) for a, b in pairs
        )
        self.up, self.head = nn.ConvTranspose2d(32, 16, 2, 2), nn.Conv2d(8, 3, 1)

    def forward(self, x: Any) -> Any:
        fine = self.stages[0](x)
        coarse = self.stages[1](functional.max_pool2d(fine, 2))
        x = self.stages[3](torch.cat([coarse, self.up(self.stages[2](functional.avg_pool2d(coarse, 2)))], 1))
        return self.head(self.stages[4](torch.cat([fine, functional.interpolate(x, scale_factor=2)], 1)))


class Decoder(nn.Module):
    def __init__(self, width: int, spells_out: bool) -> None:
        super().__init__()
        self.first, self.qkv, self.out = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        gelu = nn.GELU("tanh" if spells_out else "none")
        self.mlp = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), gelu, nn.Linear(4 * width, width))
        self.spells_out = spells_out
        self.register_buffer("visible", torch.ones(1, 1, 64, 64).tril())

    def forward(self, x: Any) -> Any:
        batch, length, width = x.shape
        q, k, v = (each.view(batch, length, 4, -1).transpose(1, 2) for each in self.qkv(self.first(x)).split(width, 2))
        if self.spells_out:
            scores = q @ k.transpose(-2, -1) * (width // 4) ** -0.5
            y = scores.masked_fill(self.visible[:, :, :length, :length] == 0, float("-inf")).softmax(-1) @ v
        else:
            y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(y.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(x)


class Gpt(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(200, width), nn.Embedding(64, width)
        self.blocks = nn.Sequential(Decoder(width, False), Decoder(width, True), nn.LayerNorm(width))
        self.head = nn.Linear(width, 200, bias=False)
        self.head.weight = self.words.weight

    def forward(self, ids: Any) -> Any:
        return self.head(self.blocks(self.words(ids) + self.positions(torch.arange(ids.shape[1]))))


class Dlrm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bottom = nn.Sequential(nn.Linear(13, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU())
        self.tables = nn.ModuleList(nn.Embedding(size, 16) for size in (1000, 200, 50))
        self.top = nn.Sequential(nn.Linear(22, 32), nn.ReLU(), nn.Linear(32, 1), nn.Sigmoid())

    def forward(self, dense: Any, ids: Any) -> Any:
        x = self.bottom(dense)
        rows = torch.stack([x, *(table(ids[:, place]) for place, table in enumerate(self.tables))], 1)
        pairs = torch.bmm(rows, rows.transpose(1, 2))[:, [1, 2, 2, 3, 3, 3], [0, 0, 1, 0, 1, 2]]
        return self.top(torch.cat([x, pairs], 1))


def encoder() -> tuple[Any, tuple[Any, ...]]:
    layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Linear(6, 32), nn.TransformerEncoder(layer, 2), nn.Linear(32, 5)), (torch.randn(3, 10, 6),)


class Blend(nn.Module):
    """What has no layer of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(50, 8, mode="sum")
        first = [nn.ZeroPad2d((1, 0, 2, 0)), nn.Conv2d(3, 8, 3, bias=False), nn.GroupNorm(2, 8), nn.Hardswish()]
        self.image = nn.Sequential(*first, nn.MaxPool2d(2, ceil_mode=True), nn.AdaptiveAvgPool2d(1), nn.Flatten())

    def forward(self, image: Any, ids: Any) -> Any:
        return functional.normalize(self.image(image)) * self.bag(ids)


MODELS: dict[str, Callable[[], tuple[Any, tuple[Any, ...]]]] = {
    "resnet18": resnet18,
    "unet": lambda: (UNet(), (torch.randn(2, 3, 32, 32),)),
    "gpt": lambda: (Gpt(), (torch.randint(200, (4, 32)),)),
    "dlrm": lambda: (Dlrm(), (torch.randn(32, 13), torch.randint(50, (32, 3)))),
    "encoder": encoder,
    "blend": lambda: (Blend(), (torch.randn(4, 3, 9, 9), torch.randint(50, (4, 5)))),
}


def try_model(path: pathlib.Path, options: list[str]) -> None:
    for prefix, device in (([], "cpu"), ([str(BUILD.parent / "tools/simulate-gpu")], "cuda")):
        common = [str(path), "--device", device, *options]
        run = [*prefix, TRAINSOAK, "run", *common, "--steps", "40", "--store", str(path.parent), "--json", "-"]
        done = subprocess.run(run, capture_output=True, text=True, check=False)
        if done.returncode == 2:
            return print(done.stderr)
        losses = [each for each in json.loads(done.stdout)["cases"][0]["series"]["loss"] if each is not None]
        verified = subprocess.run([*prefix, TRAINSOAK, "verify", *common], capture_output=True, check=False).returncode
        first, last = sum(losses[:4]) / 4, sum(losses[-4:]) / 4
        print(
            f"{path.stem} on {device}: loss {first:.3f} to {last:.3f}; run exits {done.returncode}, verify {verified}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, help="where the exports are kept")
    parser.add_argument("--minilm", type=pathlib.Path, help="onnx/model.onnx of Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--only-export", action="store_true")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    for name, make in MODELS.items():
        for way, keys in WAYS.items():
            if not (file := args.folder / f"{name}-{way}.onnx").exists():
                model, inputs = make()
                torch.onnx.export(model.eval(), inputs, file, verbose=False, **keys)
            if not args.only_export:
                try_model(file, [])
    if args.minilm:
        try_model(args.minilm, ["--dim", "batch_size=2", "--dim", "sequence_length=32"])
