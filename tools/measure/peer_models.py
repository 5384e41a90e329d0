"""A workload file as a function of its parameters and inputs, in PyTorch and in JAX."""

import math
from collections.abc import Callable, Iterator
from typing import Any

Record = dict[str, Any]
# Gives a tensor's first values: from its shape, its mean and spread, and whether it is a convolution's filter.
Create = Callable[[list[int], tuple[float, float], bool], Any]
ZEROS, ONES = (0.0, 0.0), (1.0, 0.0)


def inputs_of(work: Record) -> list[Record]:
    return list(work.get("inputs") or [{"name": "input", "shape": work["input"]}])


def is_image(given: Record) -> bool:
    return len(given["shape"]) > 1 and "vocabulary" not in given and not given.get("sequence")


class Walker:
    """Applies each layer by the method of its name. A result is a tensor and whether it is an image."""

    def __init__(self, work: Record, create: Create) -> None:
        self.work, self.inputs, self.create = work, inputs_of(work), create
        self.tensors: list[Any] = []
        self.fresh: Iterator[Any] = iter(())
        self.named: dict[str, tuple[Any, bool]] = {}
        self.weights: dict[str, list[Any]] = {}
        self.image = False

    def take(self, shape: list[int], initial: tuple[float, float], is_filter: bool = False, trains: bool = True) -> Any:
        """The next tensor, which the first pass makes."""
        if (tensor := next(self.fresh, None)) is None:
            self.tensors.append(tensor := self.prepared(self.create(shape, initial, is_filter), trains))
        return tensor

    def prepared(self, tensor: Any, trains: bool) -> Any:
        return tensor

    def product_weights(self, layer: Record, shape: list[int], fan_in: int, out: int) -> tuple[Any, Any]:
        initial = (0.0, fan_in**-0.5)
        tied = self.weights.get(layer.get("weights", ""), [None, None])
        weights = self.take(shape, initial, len(shape) > 2) if tied[0] is None else tied[0]
        bias = (self.take([out], initial) if tied[1] is None else tied[1]) if layer.get("bias", True) else None
        if "name" in layer:
            self.weights[layer["name"]] = [weights, bias]
        return weights, bias

    def forward(self, tensors: list[Any], inputs: list[Any]) -> Any:
        self.fresh = iter(list(tensors))
        self.named = {each.get("name", ""): (x, is_image(each)) for each, x in zip(self.inputs, inputs, strict=True)}
        self.image = is_image(self.inputs[0])
        return self.run(self.work["layers"], inputs[0])

    def run(self, layers: list[Record], x: Any) -> Any:
        for layer in layers:
            names = layer.get("inputs", [])
            given = [self.named[name] for name in ([names] if isinstance(names, str) else names)] or [(x, self.image)]
            self.image = any(image for _, image in given)
            x = getattr(self, layer["type"])(layer, *[tensor for tensor, _ in given])
            self.image = self.image and layer["type"] not in ("flatten", "global_avg_pool", "reshape", "transpose")
            if "name" in layer:
                self.named[layer["name"]] = (x, self.image)
        return x

    def repeat(self, layer: Record, x: Any) -> Any:
        return self.run(layer["body"] * layer["times"], x)

    def residual(self, layer: Record, x: Any) -> Any:
        image = self.image
        shortcut = self.run(layer.get("shortcut", []), x)
        self.image = image
        return self.run(layer["body"], x) + shortcut

    @staticmethod
    def widened(a: Any, b: Any) -> tuple[Any, Any]:
        """The batch stays the first axis."""
        rank = max(a.ndim, b.ndim)
        a, b = (x.reshape(x.shape[0], *[1] * (rank - x.ndim), *x.shape[1:]) if x.ndim < rank else x for x in (a, b))
        return a, b

    def add(self, _: Record, a: Any, b: Any) -> Any:
        a, b = self.widened(a, b)
        return a + b

    def multiply(self, _: Record, a: Any, b: Any) -> Any:
        a, b = self.widened(a, b)
        return a * b

    def scale(self, layer: Record, x: Any) -> Any:
        return x * layer.get("factor", 1) + layer.get("offset", 0)

    def matmul(self, _: Record, a: Any, b: Any) -> Any:
        return a @ b

    def reshape(self, layer: Record, x: Any) -> Any:
        return x.reshape(x.shape[0], *layer["shape"])

    def parameter(self, layer: Record, _: Any) -> Any:
        initial = (layer.get("mean", 0), 3**0.5 * layer.get("deviation", 0.02))
        self.image = False
        return self.take(layer["shape"], initial, trains=layer.get("trains", True))[None]

    def table(self, layer: Record) -> Any:
        source = layer.get("inputs")
        vocabulary = next(
            each["vocabulary"] for each in self.inputs if "vocabulary" in each and source in (None, each.get("name"))
        )
        table = self.take([vocabulary, layer["out"]], (0.0, 3**0.5 * layer.get("deviation", 1)))
        if "name" in layer:
            self.weights[layer["name"]] = [table, None]
        return table

    @staticmethod
    def axis(layer: Record, usual: int = 0) -> int:
        axis = int(layer.get("axis", usual))
        return axis + 1 if axis >= 0 else axis


def per_axis(value: Any, x: Any) -> list[int]:
    return list(value) if isinstance(value, list) else [value] * (x.ndim - 2)


class TorchModel(Walker):
    """Every kind of layer, through torch.nn.functional."""

    def __init__(self, work: Record, create: Create, dtype: Any, device: str = "cpu") -> None:
        import torch

        super().__init__(work, create)
        self.torch, self.functional, self.is_training = torch, torch.nn.functional, False
        types = [torch.long if "vocabulary" in each else dtype for each in self.inputs]
        with torch.no_grad():
            zeros = [
                torch.zeros(1, *each["shape"], dtype=kind, device=device)
                for each, kind in zip(self.inputs, types, strict=True)
            ]
            shape = [work["batch"], *self.forward([], zeros).shape[1:]]
        self.is_training = True
        self.parameters = [each for each in self.tensors if each.requires_grad]
        self.kind = work.get("loss") or "cross_entropy"
        self.classes = shape.pop(1 if self.image else -1) if self.kind == "cross_entropy" else 0
        self.label_shape, self.has_pixel_labels = shape, self.image and not self.classes

    def prepared(self, tensor: Any, trains: bool) -> Any:
        return tensor.requires_grad_(trains)

    def loss(self, inputs: list[Any], labels: Any) -> Any:
        y = self.forward(self.tensors, inputs)
        if self.classes and self.image:
            return self.functional.cross_entropy(y, labels)
        if self.classes:
            return self.functional.cross_entropy(y.reshape(-1, self.classes), labels.reshape(-1))
        is_binary = self.kind == "binary_cross_entropy"
        return (self.functional.binary_cross_entropy_with_logits if is_binary else self.functional.mse_loss)(y, labels)

    def of_rank(self, name: str, x: Any) -> Any:
        self.image = True
        return getattr(self.functional, f"{name}{x.ndim - 2}d")

    def fc(self, layer: Record, x: Any) -> Any:
        out = layer["out"]
        return self.functional.linear(x, *self.product_weights(layer, [out, x.shape[-1]], x.shape[-1], out))

    def filters(self, layer: Record, x: Any, outer: int, inner: int) -> tuple[Any, Any]:
        shape = [outer, inner // layer.get("groups", 1), *per_axis(layer["kernel"], x)]
        return self.product_weights(layer, shape, math.prod(shape[1:]), layer["out"])

    @staticmethod
    def options(layer: Record) -> Record:
        keys = ("stride", "padding", "output_padding", "dilation", "groups")
        return {key: layer[key] for key in keys if key in layer}

    def conv(self, layer: Record, x: Any) -> Any:
        return self.of_rank("conv", x)(x, *self.filters(layer, x, layer["out"], x.shape[1]), **self.options(layer))

    def conv_transpose(self, layer: Record, x: Any) -> Any:
        return self.of_rank("conv_transpose", x)(
            x, *self.filters(layer, x, x.shape[1], layer["out"]), **self.options(layer)
        )

    def max_pool(self, layer: Record, x: Any) -> Any:
        return self.of_rank("max_pool", x)(x, layer["kernel"], **self.options(layer))

    def avg_pool(self, layer: Record, x: Any) -> Any:
        return self.of_rank("avg_pool", x)(x, layer["kernel"], **self.options(layer))

    def global_avg_pool(self, _: Record, x: Any) -> Any:
        return self.of_rank("adaptive_avg_pool", x)(x, 1).flatten(1)

    def upsample(self, layer: Record, x: Any) -> Any:
        return self.functional.interpolate(x, scale_factor=per_axis(layer.get("factor", 2), x))

    def batch_norm(self, _: Record, x: Any) -> Any:
        scale, shift = self.take([x.shape[1]], ONES), self.take([x.shape[1]], ZEROS)
        mean, variance = self.take([x.shape[1]], ZEROS, trains=False), self.take([x.shape[1]], ONES, trains=False)
        return self.functional.batch_norm(x, mean, variance, scale, shift, self.is_training)

    def layer_norm(self, layer: Record, x: Any) -> Any:
        scale = self.take([x.shape[-1]], ONES, trains=layer.get("affine", True))
        shift = self.take([x.shape[-1]], ZEROS) if layer.get("affine", True) and layer.get("bias", True) else None
        return self.functional.layer_norm(x, x.shape[-1:], scale, shift, layer.get("epsilon", 1e-5))

    def rms_norm(self, layer: Record, x: Any) -> Any:
        scale = self.take([x.shape[-1]], ONES, trains=layer.get("affine", True))
        return self.functional.rms_norm(x, x.shape[-1:], scale, layer.get("epsilon", 2**-23))

    def attention(self, layer: Record, *sides: Any) -> Any:
        split = sides[0].chunk(3, -1) if len(sides) == 1 else sides
        q, k, v = (each.unflatten(-1, (layer["heads"], -1)).transpose(1, 2) for each in split)
        options = {
            "dropout_p": layer.get("dropout", 0),
            "is_causal": layer.get("causal", False),
            "scale": layer.get("scale"),
        }
        return self.functional.scaled_dot_product_attention(q, k, v, **options).transpose(1, 2).flatten(2)

    def embedding(self, layer: Record, ids: Any) -> Any:
        return self.functional.embedding(ids, self.table(layer))

    def gather(self, layer: Record, x: Any) -> Any:
        axis = self.axis(layer)
        indices = self.take([len(layer["indices"])], ZEROS, trains=False)
        if not self.is_training:
            self.tensors[-1] = indices = self.torch.tensor(layer["indices"], device=x.device) % x.shape[axis]
        return x.index_select(axis, indices)

    def concat(self, layer: Record, *parts: Any) -> Any:
        batch = max(each.shape[0] for each in parts)
        return self.torch.cat([each.expand(batch, *each.shape[1:]) for each in parts], self.axis(layer))

    def split(self, layer: Record, x: Any) -> Any:
        return x.narrow(self.axis(layer), layer.get("start", 0), layer["size"])

    def flatten(self, _: Record, x: Any) -> Any:
        return (x.movedim(1, -1) if self.image else x).flatten(1)

    def transpose(self, layer: Record, x: Any) -> Any:
        return x.permute(0, *[axis + 1 for axis in layer["axes"]])

    def sum(self, layer: Record, x: Any) -> Any:
        return x.sum(self.axis(layer))

    def mean(self, layer: Record, x: Any) -> Any:
        return x.mean(self.axis(layer))

    def softmax(self, layer: Record, x: Any) -> Any:
        return x.softmax(self.axis(layer, -1))

    def dropout(self, layer: Record, x: Any) -> Any:
        return self.functional.dropout(x, layer.get("p", 0.5))

    def gelu(self, layer: Record, x: Any) -> Any:
        return self.functional.gelu(x, approximate="tanh" if layer.get("approximate") else "none")

    def relu(self, _: Record, x: Any) -> Any:
        return x.relu()

    def sigmoid(self, _: Record, x: Any) -> Any:
        return x.sigmoid()

    def tanh(self, _: Record, x: Any) -> Any:
        return x.tanh()

    def silu(self, _: Record, x: Any) -> Any:
        return self.functional.silu(x)


def torch_optimizer(work: Record, parameters: list[Any], **options: Any) -> Any:
    import torch

    settings = dict(work["optimizer"])
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[settings.pop("type")]
    return kind(parameters, **settings, **options)


class JaxModel(Walker):
    """The layers of the built-in workloads for the CPU. Images have two sizes, and their channels last."""

    def __init__(self, work: Record, create: Create) -> None:
        import jax

        super().__init__(work, create)
        self.jax, self.lax, self.numpy = jax, jax.lax, jax.numpy

    def fc(self, layer: Record, x: Any) -> Any:
        out, is_tied = layer["out"], "weights" in layer
        weights, bias = self.product_weights(layer, [x.shape[-1], out], x.shape[-1], out)
        y = x @ (weights.T if is_tied else weights)
        return y if bias is None else y + bias

    def conv(self, layer: Record, x: Any) -> Any:
        get, out, side = layer.get, layer["out"], layer["kernel"]
        shape = [side, side, x.shape[-1] // get("groups", 1), out]
        weights, bias = self.product_weights(layer, shape, math.prod(shape[:-1]), out)
        strides, pads, gaps = (get("stride", 1),) * 2, ((get("padding", 0),) * 2,) * 2, (get("dilation", 1),) * 2
        y = self.lax.conv_general_dilated(
            x, weights, strides, pads, None, gaps, ("NHWC", "HWIO", "NHWC"), get("groups", 1)
        )
        return y if bias is None else y + bias

    def conv_transpose(self, layer: Record, x: Any) -> Any:
        shape = [layer["kernel"], layer["kernel"], x.shape[-1], layer["out"]]
        weights, bias = self.product_weights(layer, shape, math.prod(shape[:-1]), layer["out"])
        return self.lax.conv_transpose(x, weights, (layer["stride"],) * 2, "VALID") + bias

    def standardized(self, x: Any, axes: Any) -> Any:
        wide = x.astype("float32")
        normal = (wide - wide.mean(axes, keepdims=True)) * self.lax.rsqrt(wide.var(axes, keepdims=True) + 1e-5)
        return normal.astype(x.dtype) * self.take([x.shape[-1]], ONES) + self.take([x.shape[-1]], ZEROS)

    def batch_norm(self, _: Record, x: Any) -> Any:
        return self.standardized(x, tuple(range(x.ndim - 1)))

    def layer_norm(self, _: Record, x: Any) -> Any:
        return self.standardized(x, -1)

    def max_pool(self, layer: Record, x: Any) -> Any:
        side, pad = layer["kernel"], (layer.get("padding", 0),) * 2
        stride = layer.get("stride", side)
        return self.lax.reduce_window(
            x, -float("inf"), self.lax.max, (1, side, side, 1), (1, stride, stride, 1), ((0, 0), pad, pad, (0, 0))
        )

    def attention(self, layer: Record, x: Any) -> Any:
        q, k, v = (each.reshape(*x.shape[:2], layer["heads"], -1) for each in self.numpy.split(x, 3, -1))
        return self.jax.nn.dot_product_attention(q, k, v, is_causal=layer.get("causal", False)).reshape(
            *x.shape[:2], -1
        )

    def embedding(self, layer: Record, ids: Any) -> Any:
        return self.numpy.asarray(self.table(layer))[ids]

    def gather(self, layer: Record, x: Any) -> Any:
        return x.take(self.numpy.array(layer["indices"]), self.axis(layer))

    def concat(self, layer: Record, *parts: Any) -> Any:
        return self.numpy.concatenate(parts, -1 if self.image else self.axis(layer))

    def transpose(self, layer: Record, x: Any) -> Any:
        return x.transpose(0, *[axis + 1 for axis in layer["axes"]])

    def global_avg_pool(self, _: Record, x: Any) -> Any:
        return x.mean((1, 2))

    def flatten(self, _: Record, x: Any) -> Any:
        return x.reshape(len(x), -1)

    def relu(self, _: Record, x: Any) -> Any:
        return self.jax.nn.relu(x)

    def gelu(self, layer: Record, x: Any) -> Any:
        return self.jax.nn.gelu(x, approximate=layer.get("approximate", False))
