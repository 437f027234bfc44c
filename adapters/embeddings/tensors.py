"""Reads a safetensors file a piece at a time, so that a large model never has to fit in memory."""

from pathlib import Path

import ml_dtypes  # noqa: F401  # The import teaches numpy bfloat16.
import numpy as np
from safetensors import safe_open

from bot.memory.search.vectors import Floats


def tensor_shapes(file: Path) -> dict[str, list[int]]:
    with safe_open(file, "numpy") as tensors:
        return {name: tensors.get_slice(name).get_shape() for name in tensors.offset_keys()}


def read_tensor(file: Path, name: str, rows: slice = slice(None)) -> Floats:
    with safe_open(file, "numpy") as tensors:  # The pages that were read stay in memory until the file is closed.
        return np.asarray(tensors.get_slice(name)[rows], np.float32)
