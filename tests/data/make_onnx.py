#!/usr/bin/env python3
"""make_onnx.py FOLDER: keep in onnx/ the structure of what `tools/measure/exports.py FOLDER --only-export` wrote."""

import math
import pathlib
import sys

import onnx

kept = pathlib.Path(__file__).parent / "onnx"
kept.mkdir(exist_ok=True)
for path in pathlib.Path(sys.argv[1]).glob("*.onnx"):
    model = onnx.load(path, load_external_data=False)
    del model.graph.value_info[:]
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("doc_string")  # these two hold paths
        part.ClearField("metadata_props")
    for tensor in graph.initializer:
        is_tied_or_mask = path.stem.startswith("gpt") and (200 in tensor.dims or len(tensor.dims) == 4)
        if math.prod(tensor.dims) > 64 and not is_tied_or_mask:
            tensor.ClearField("raw_data")
    (kept / path.name).write_bytes(model.SerializeToString())
