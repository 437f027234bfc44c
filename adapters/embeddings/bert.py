"""Builds BERT as an ONNX graph with 8-bit weights. It takes one text at a time, so it has no padding to mask."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapters.embeddings.graph import FLOAT, RUNTIME, Graph
from adapters.embeddings.tensors import Tensors
from bot.memory.search.vectors import Floats

_WORDS = "embeddings.word_embeddings.weight"
_ROWS_AT_ONCE = 4096
_LARGEST_FACTOR = 63  # with 127, sums of products overflow on x86 processors that lack VNNI


class Bert:
    def __init__(self, graph: Graph, tensors: Tensors, config: dict[str, Any]) -> None:
        self._graph, self._tensors, self._config = graph, tensors, config

    def build(self) -> bytes:
        states = self._normalised("embeddings", self._words(), self._positions())
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(f"encoder.layer.{number}", states)
        return self._graph.model(states)

    def _words(self) -> str:
        graph, shape = self._graph, self._tensors.shape(_WORDS)
        scales: list[Floats] = []

        def parts() -> Iterator[NDArray[np.int8]]:
            for first in range(0, shape[0], _ROWS_AT_ONCE):
                rows, scale = _rounded(self._tensors.read(_WORDS, slice(first, first + _ROWS_AT_ONCE)), 127)
                scales.append(scale)
                yield rows

        ids, table = graph.input("input_ids"), graph.weight_in_parts(parts(), shape, "int8")
        rows = graph.node("Cast", graph.node("Gather", table, ids), to=FLOAT)
        return graph.node("Mul", rows, graph.node("Gather", graph.weight(np.concatenate(scales)), ids))

    def _positions(self) -> str:
        first_type = self._tensors.read("embeddings.token_type_embeddings.weight")[0]  # a single text has no other
        table = self._graph.weight(self._tensors.read("embeddings.position_embeddings.weight") + first_type)
        return self._graph.node("Gather", table, self._graph.input("position_ids"))

    def _layer(self, name: str, states: str) -> str:
        graph, heads = self._graph, self._config["num_attention_heads"]
        projected = [self._linear(f"{name}.attention.self.{part}", states) for part in ("query", "key", "value")]
        attended = graph.node("MultiHeadAttention", *projected, domain=RUNTIME, num_heads=heads)
        attended = self._linear(f"{name}.attention.output.dense", attended)
        states = self._normalised(f"{name}.attention.output", attended, states)
        widened = graph.node("Gelu", self._linear(f"{name}.intermediate.dense", states), domain=RUNTIME)
        return self._normalised(f"{name}.output", self._linear(f"{name}.output.dense", widened), states)

    def _linear(self, name: str, states: str) -> str:
        rows, scale = _rounded(self._tensors.read(f"{name}.weight"), _LARGEST_FACTOR)
        matrix, scales = self._graph.weight(rows.T), self._graph.weight(scale[:, 0])
        bias = self._graph.weight(self._tensors.read(f"{name}.bias"))
        return self._graph.node("DynamicQuantizeMatMul", states, matrix, scales, "", bias, domain=RUNTIME)

    def _normalised(self, name: str, *terms: str) -> str:
        graph, epsilon = self._graph, float(self._config.get("layer_norm_eps", 1e-12))
        scale, bias = (graph.weight(self._tensors.read(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        return graph.node("LayerNormalization", graph.node("Add", *terms), scale, bias, epsilon=epsilon)


def _rounded(rows: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    """Whole numbers, and for each row the scale that restores it."""
    scale = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / largest
    return np.rint(rows / scale).astype(np.int8), scale
