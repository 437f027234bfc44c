"""A pool's vectors in memory: one byte a dimension, and one bit a dimension for a fast first pass."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]
Bytes = NDArray[np.int8]

_BLOCK = 16_384  # rows that a block may reach by merging
_RESCORED = 8  # rows compared exactly, for each that is wanted
_SAMPLE = 256


def quantised(vectors: Floats) -> Bytes:
    largest = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)
    return np.asarray(np.rint(vectors * (127 / largest)), np.int8)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(1e-9)[..., None], np.float32)


def _signs(vectors: Floats) -> NDArray[np.uint64]:
    bits = np.packbits(vectors > 0, axis=1)
    words = np.zeros((len(bits), -(-bits.shape[1] // 8) * 8), np.uint8)
    words[:, : bits.shape[1]] = bits
    return np.ascontiguousarray(words.view(np.uint64).T)


@dataclass(frozen=True, slots=True)
class _Block:
    ids: Ids  # ascending
    values: Bytes
    scales: Floats  # a row times its scale has length one
    centre: Floats  # signs are taken about it, since some models put all vectors in one corner
    signs: NDArray[np.uint64]  # one row for each 64 dimensions

    @classmethod
    def of(cls, ids: Ids, values: Bytes) -> Self:
        floats = values.astype(np.float32)
        scales = 1 / np.sqrt(np.vecdot(floats, floats)).clip(1)
        floats *= scales[:, None]
        floats -= (centre := floats.mean(axis=0))
        return cls(ids, values, scales, centre, _signs(floats))

    def rows(self, at: NDArray[np.intp] | slice) -> Floats:
        rows = self.values[at].astype(np.float32)
        rows *= self.scales[at, None]
        return rows

    def closest(self, query: Floats, count: int) -> NDArray[np.intp]:
        """By signs alone."""
        total = np.zeros(len(self.ids), np.uint16)
        for words, word in zip(self.signs, _signs((query - self.centre)[None]), strict=True):
            total += np.bitwise_count(words ^ word)
        edge = np.searchsorted(np.cumsum(np.bincount(total)), count)
        return np.concatenate([np.flatnonzero(total < edge), np.flatnonzero(total == edge)[-count:]])


@dataclass(frozen=True, slots=True)
class Vectors:
    """Never changed in place, so a ranking on another thread keeps what it began with."""

    blocks: tuple[_Block, ...] = ()

    @property
    def size(self) -> int:
        return sum(block.values.nbytes + block.signs.nbytes + 12 * len(block.ids) for block in self.blocks)

    @property
    def dimensions(self) -> int:
        return self.blocks[0].values.shape[1] if self.blocks else 0

    def adding(self, ids: Ids, values: Bytes) -> "Vectors":
        """Like carries in a binary counter, merges keep the blocks few and the cost of one more vector small."""
        blocks = list(self.blocks if values.shape[1] == self.dimensions else ())
        while blocks and len(blocks[-1].ids) <= min(2 * len(ids), _BLOCK - len(ids)):
            last = blocks.pop()
            ids, values = np.concatenate([last.ids, ids]), np.concatenate([last.values, values])
        return Vectors((*blocks, _Block.of(ids, values)))

    def without(self, ids: Ids) -> "Vectors":
        blocks = []
        for block in self.blocks:
            if not ((ids >= block.ids[0]) & (ids <= block.ids[-1])).any():
                blocks.append(block)
            elif (kept := ~np.isin(block.ids, ids)).any():
                blocks.append(_Block.of(block.ids[kept], block.values[kept]))
        return Vectors(tuple(blocks))

    def fill(self, table: Floats, ids: Ids) -> Floats:
        """Writes unit vectors into a table of zeros, for those of the messages that have one."""
        homes = np.searchsorted([block.ids[-1] for block in self.blocks], ids)
        for number, block in enumerate(self.blocks):
            if len(wanted := np.flatnonzero(homes == number)):
                at = np.searchsorted(block.ids, ids[wanted])
                held = block.ids[at] == ids[wanted]
                table[wanted[held]] = block.rows(at[held])
        return table

    def nearest(self, query: Floats, count: int) -> tuple[Ids, Floats]:
        """About the `count` nearest messages, with their cosines."""
        share = count * _RESCORED / sum(len(block.ids) for block in self.blocks)
        close = [(block, block.closest(query, max(128, int(share * len(block.ids))))) for block in self.blocks]
        ids = np.concatenate([block.ids[at] for block, at in close])
        cosines = np.concatenate([np.vecdot(block.rows(at), query) for block, at in close])
        best = np.argsort(-cosines)[:count]
        return ids[best], cosines[best]

    def sample(self) -> Floats:
        """Evenly spread rows, to tell a close match from a usual one."""
        step = sum(len(block.ids) for block in self.blocks) // _SAMPLE + 1
        return np.concatenate([block.rows(slice(None, None, step)) for block in self.blocks])
