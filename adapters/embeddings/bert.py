"""Builds BERT as an ONNX graph with 8-bit weights. It takes texts of one length, so it has no padding to mask.

Each token's states are rounded on a scale of their own, so a text's vector does not depend on the rest of its batch.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, helper

from adapters.embeddings.weights import QuantisedOnnx, Safetensors
from bot.memory.search.vectors import Floats

_WORDS, _WIDENING = "embeddings.word_embeddings.weight", "encoder.layer.0.intermediate.dense.bias"
_ROWS_AT_ONCE = 4096
_ZERO = np.array(128, np.uint8)  # x86 is quickest at multiplying unsigned states by signed weights.
_LARGEST_FACTOR = 64  # With more, sums of products overflow on x86 processors that lack VNNI.
_RUNTIME, _RUNTIME_OPERATORS = "com.microsoft", {"FastGelu", "MatMulIntegerToFloat"}  # These are onnxruntime's own.
_ALIGNMENT = 64  # bytes


class Bert:
    """Weights go to a file of their own, which onnxruntime maps, so that the rows of unused words take no memory."""

    def __init__(self, source: Path, config: dict[str, Any], weights: BinaryIO) -> None:
        self._source = Safetensors(source) if source.suffix == ".safetensors" else QuantisedOnnx(source)
        self._config, self._weights, self._read = config, weights, self._source.read
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, None) for name in ("input_ids", "position_ids")
        ]
        self._graph = GraphProto(name="model", input=inputs)
        self._last_axis = self._weight(np.array([-1]))
        self._zeros = self._node(
            "Expand", self._weight(_ZERO), self._node("Shape", self._node("Unsqueeze", "input_ids", self._last_axis))
        )

    def build(self) -> bytes:
        states = self._normalised("embeddings", self._words(), self._positions())
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(f"encoder.layer.{number}", states)
        self._graph.output.append(helper.make_tensor_value_info(states, TensorProto.FLOAT, None))
        operators = [helper.make_opsetid("", 23), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(self._graph, ir_version=11, opset_imports=operators).SerializeToString())

    def _words(self) -> str:
        shape = self._source.shapes[_WORDS]
        scales: list[Floats] = []

        def parts() -> Iterator[NDArray[np.int8]]:
            for first in range(0, shape[0], _ROWS_AT_ONCE):
                rows, scale = _rounded(self._read(_WORDS, slice(first, min(first + _ROWS_AT_ONCE, shape[0]))), 127)
                scales.append(scale)
                yield rows

        table = self._weight_in_parts(parts(), shape, TensorProto.INT8)
        rows = self._node("Cast", self._node("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        return self._node("Mul", rows, self._node("Gather", self._weight(np.concatenate(scales)), "input_ids"))

    def _positions(self) -> str:
        first_type = self._read("embeddings.token_type_embeddings.weight")[0]  # A single text has no other type.
        table = self._weight(self._read("embeddings.position_embeddings.weight") + first_type)
        return self._node("Gather", table, "position_ids")

    def _layer(self, name: str, states: str) -> str:
        heads, given = self._config["num_attention_heads"], self._quantised(states)
        projected = [self._linear(f"{name}.attention.self.{part}", *given) for part in ("query", "key", "value")]
        attended = self._node("Attention", *projected, q_num_heads=heads, kv_num_heads=heads)
        attended = self._linear(f"{name}.attention.output.dense", *self._quantised(attended))
        states = self._normalised(f"{name}.attention.output", attended, states)
        widened = self._linear(f"{name}.intermediate.dense", *self._quantised(states), then="FastGelu")
        narrowed = self._linear(f"{name}.output.dense", *self._quantised(widened, signed=False))
        return self._normalised(f"{name}.output", narrowed, states)

    def _quantised(self, states: str, *, signed: bool = True) -> tuple[str, str]:
        """Returns bytes, and each token's scale. GELU gives almost nothing below zero, so its signs need no look."""
        largest = self._node("ReduceMax", self._node("Abs", states) if signed else states, self._last_axis)
        scales = self._node("Mul", largest, self._weight(np.array(1 / 127, np.float32)))
        width = self._source.shapes[_WORDS][1] if signed else self._source.shapes[_WIDENING][0]
        return self._node("QuantizeLinear", states, scales, self._zeros, axis=-1, block_size=width), scales

    def _linear(self, name: str, states: str, scales: str, then: str = "Add") -> str:
        """The operator `then` adds the bias."""
        rows, scale = _rounded(self._read(f"{name}.weight"), _LARGEST_FACTOR)
        factors = states, self._weight(rows.T), scales, self._weight(scale[:, 0]), self._weight(_ZERO)
        return self._node(then, self._node("MatMulIntegerToFloat", *factors), self._weight(self._read(f"{name}.bias")))

    def _normalised(self, name: str, *terms: str) -> str:
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        scale, bias = (self._weight(self._read(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        return self._node("LayerNormalization", self._node("Add", *terms), scale, bias, epsilon=epsilon)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self._graph.node)}"
        domain = _RUNTIME if operator in _RUNTIME_OPERATORS else ""
        self._graph.node.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def _weight(self, values: NDArray[Any]) -> str:
        return self._weight_in_parts([values], values.shape, helper.np_dtype_to_tensor_dtype(values.dtype))

    def _weight_in_parts(self, parts: Iterable[NDArray[Any]], shape: Sequence[int], number_type: int) -> str:
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
        name, start = f"weight{len(self._graph.initializer)}", self._weights.tell()
        length = sum(self._weights.write(part.tobytes()) for part in parts)
        tensor = TensorProto(name=name, dims=shape, data_type=number_type, data_location=TensorProto.EXTERNAL)
        for key, value in {"location": Path(self._weights.name).name, "offset": start, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._graph.initializer.append(tensor)
        return name


def _rounded(rows: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    """Returns the rows as whole numbers, and for each row the scale that restores it."""
    scale = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / largest
    return np.rint(rows / scale).astype(np.int8), scale
