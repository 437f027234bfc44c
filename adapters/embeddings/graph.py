"""Writes an ONNX model. The onnx package would do too, but every install would carry it for these few fields.

The numbers are those of the fields in onnx.proto.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

FLOAT, _INT8, _INT64 = 1, 3, 7
RUNTIME = "com.microsoft"  # the domain of onnxruntime's own operators
_NUMBER_TYPES = {"float32": FLOAT, "int8": _INT8}
_FORMAT_VERSION, _OPERATORS_VERSION = 8, 17
_ALIGNMENT = 64


class Graph:
    """Weights go to a file of their own, which onnxruntime maps: the rows of unused words then take no memory."""

    def __init__(self, weights: BinaryIO, weights_name: str) -> None:
        self._weights, self._weights_name = weights, weights_name
        self._fields: list[bytes] = []

    def input(self, name: str) -> str:
        self._fields.append(_field(11, _declared(name, _INT64)))
        return name

    def weight(self, values: NDArray[Any]) -> str:
        return self.weight_in_parts([values], values.shape, values.dtype.name)

    def weight_in_parts(self, parts: Iterable[NDArray[Any]], shape: Sequence[int], number_type: str) -> str:
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
        name, start = self._new_name(), self._weights.tell()
        length = sum(self._weights.write(np.asarray(part, number_type).tobytes()) for part in parts)
        where = {"location": self._weights_name, "offset": start, "length": length}
        tensor = [_field(1, size) for size in shape] + [_field(2, _NUMBER_TYPES[number_type]), _field(8, name)]
        tensor += [_field(13, _field(1, key) + _field(2, str(value))) for key, value in where.items()]
        self._fields.append(_field(5, b"".join(tensor) + _field(14, 1)))
        return name

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: float) -> str:
        name = self._new_name()
        node = [_field(1, given) for given in inputs] + [_field(2, name), _field(4, operator), _field(7, domain)]
        for key, value in attributes.items():
            typed = _field(2, value) + _field(20, 1) if isinstance(value, float) else _field(3, value) + _field(20, 2)
            node.append(_field(5, _field(1, key) + typed))
        self._fields.append(_field(1, b"".join(node)))
        return name

    def model(self, output: str) -> bytes:
        graph = b"".join(self._fields) + _field(2, "model") + _field(12, _declared(output, FLOAT))
        operators = _field(8, _field(2, _OPERATORS_VERSION)) + _field(8, _field(1, RUNTIME) + _field(2, 1))
        return _field(1, _FORMAT_VERSION) + _field(7, graph) + operators

    def _new_name(self) -> str:
        return f"v{len(self._fields)}"


def _declared(name: str, number_type: int) -> bytes:
    return _field(1, name) + _field(2, _field(1, _field(1, number_type)))


def _field(number: int, value: float | str | bytes) -> bytes:
    """One field in the encoding of protocol buffers."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
