"""Reads a BERT's weights by their usual names, from safetensors or from the default model's 8-bit ONNX file."""

from pathlib import Path

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from adapters.embeddings.tensors import read_tensor, tensor_shapes
from bot.memory.search.vectors import Floats


class Safetensors:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._prefix = "bert." if any(name.startswith("bert.") for name in tensor_shapes(file)) else ""
        self.shapes = {name.removeprefix(self._prefix): shape for name, shape in tensor_shapes(file).items()}

    def read(self, name: str, rows: slice = slice(None)) -> Floats:
        return read_tensor(self._file, self._prefix + name, rows)


class QuantisedOnnx:
    def __init__(self, file: Path) -> None:
        graph = onnx.load(file).graph
        self._stored = {tensor.name: to_array(tensor) for tensor in graph.initializer}
        self.shapes = {name.removesuffix("_quantized"): list(one.shape) for name, one in self._stored.items()}
        # The export gave the matrices numbers. The nodes that use them kept the names.
        self._matrices = {
            node.name[1:].replace("/", ".").replace("MatMul_quant", "weight"): node.input[1].removesuffix("_quantized")
            for node in graph.node
            if node.op_type == "MatMulInteger"
        }

    def read(self, name: str, rows: slice = slice(None)) -> Floats:
        if name in self._matrices:
            return self.read(self._matrices[name]).T[rows]
        if name in self._stored:
            return self._stored[name][rows]
        values, zero, scale = (self._stored[f"{name}_{part}"] for part in ("quantized", "zero_point", "scale"))
        return np.asarray((values[rows].astype(np.float32) - zero) * scale, np.float32)
