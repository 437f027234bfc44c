"""Reads a safetensors file a piece at a time, so that a large model never has to fit in memory."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.memory.search.vectors import Floats

NUMBER_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_MAX_HEADER_BYTES = 10_000_000


class Tensors:
    def __init__(self, file: Path) -> None:
        with file.open("rb") as stream:
            length = min(int.from_bytes(stream.read(8), "little"), _MAX_HEADER_BYTES)
            header = json.loads(stream.read(length))
        self._file, self._start = file, 8 + length
        self._entries = {name.removeprefix("bert."): entry for name, entry in header.items()}

    def shape(self, name: str) -> list[int]:
        return list(self._entries[name]["shape"])

    def read(self, name: str, rows: slice = slice(None)) -> Floats:
        entry, (height, *rest) = self._entries[name], self.shape(name)
        first, end, _ = rows.indices(height)
        number_type, width = np.dtype(NUMBER_TYPES[entry["dtype"]]), math.prod(rest)
        offset = self._start + entry["data_offsets"][0] + first * width * number_type.itemsize
        stored = np.fromfile(self._file, number_type, (end - first) * width, offset=offset).reshape(end - first, *rest)
        return as_floats(stored)


def as_floats(stored: NDArray[Any]) -> Floats:
    is_bfloat = stored.dtype.kind == "u"  # which is the upper half of a float32
    return (stored.astype(np.uint32) << 16).view(np.float32) if is_bfloat else stored.astype(np.float32)
