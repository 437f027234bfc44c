"""An index's vectors in memory: one byte a dimension, and one bit a dimension for a fast first pass."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]
Scores = NDArray[np.floating]
Bytes = NDArray[np.int8]
Pools = NDArray[np.int32]  # Pools go by their numbers in the index.
Rows = NDArray[np.intp]  # Row numbers, with -1 for none.

_BLOCK = 16_384  # Merging makes blocks of at most so many rows.
_GROWTH, _LEAST_BLOCK = 8, 64  # A block has so many times the rows of the next, and at least so many.
_RESCORED = 4  # So many rows are compared exactly for each that is wanted.
_LEAST_RESCORED = 96  # Each block has at least so many compared, since the best may all be in one.
_SAMPLE = 256
_ALL_ROWS = np.arange(_BLOCK)
PRODUCTS = 250_000  # BLAS does so many multiplications on the calling thread, and more on threads that then spin.


def quantised(vectors: Floats) -> Bytes:
    largest = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)
    return np.asarray(np.rint(vectors * (127 / largest)), np.int8)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-9)[..., None], np.float32)


def _signs(vectors: Floats) -> NDArray[np.uint64]:
    bits = np.packbits(vectors > 0, axis=1)
    words = np.zeros((len(bits), -(-bits.shape[1] // 8) * 8), np.uint8)
    words[:, : bits.shape[1]] = bits
    return np.ascontiguousarray(words.view(np.uint64).T)


@dataclass(frozen=True, slots=True)
class _Block:
    ids: Ids  # ascending
    values: Bytes
    pools: Pools
    has_pool: NDArray[np.bool_]  # It goes by number, and an extra False stands for all higher ones.
    scales: Floats  # A row times its scale has length one.
    centre: Floats  # Signs are taken about the centre, since some models put all vectors in one corner.
    signs: NDArray[np.uint64]  # It has one row for each 64 dimensions.

    @classmethod
    def of(cls, ids: Ids, values: Bytes, pools: Pools) -> Self:
        order = ids.argsort(kind="stable")
        floats = (values := values[order]).astype(np.float32)
        scales = 1 / np.maximum(np.sqrt(np.vecdot(floats, floats)), 1)
        floats *= scales[:, None]
        floats -= (centre := floats.mean(axis=0))
        has_pool = np.append(np.bincount(pools) > 0, False)
        return cls(ids[order], values, pools[order], has_pool, scales, centre, _signs(floats))

    def find(self, ids: Ids) -> tuple[Rows, Rows]:
        """Tells which of these ascending ids the block holds, and where."""
        first, last = ids.searchsorted([self.ids[0], self.ids[-1] + 1]).tolist()
        at = self.ids.searchsorted(ids[first:last])
        held = np.flatnonzero(self.ids[at] == ids[first:last])
        return held + first, at[held]

    def without(self, gone: Rows) -> "_Block":
        at = np.delete(np.arange(len(self.ids)), gone)
        kept = {name: getattr(self, name)[at] for name in ("ids", "values", "pools", "scales")}
        return replace(self, signs=self.signs.take(at, axis=1), **kept)

    def products(self, at: Rows, directions: Floats) -> Floats:
        """Multiplies these rows by a vector, or by each column of a table."""
        step = PRODUCTS // directions.size
        pieces = (at[start : start + step] for start in range(0, len(at), step))
        found = np.concatenate([self.values.take(piece, axis=0).astype(np.float32) @ directions for piece in pieces])
        return np.asarray(found.T * self.scales.take(at))

    def closest(self, query: Floats, count: int, among: Rows) -> Rows:
        """Finds the closest rows by their signs alone."""
        if len(among) <= count:
            return among
        differences = np.bitwise_count(self.signs ^ _signs((query - self.centre)[None])).sum(axis=0, dtype=np.uint16)
        if len(among) < len(self.ids):
            differences = differences.take(among)
        edge = np.partition(differences, count)[count]
        at = np.flatnonzero(differences <= edge)
        tied = differences[at] == edge
        return among.take(np.append(at[~tied], at[tied][-count:]))


@dataclass(frozen=True, slots=True)
class Vectors:
    """Vectors never change, so a ranking on another thread keeps what it began with."""

    blocks: tuple[_Block, ...] = ()
    shown: NDArray[np.bool_] | None = None  # True for each pool in reach. It is None if all are.

    @property
    def size(self) -> int:
        return sum(block.values.nbytes + block.signs.nbytes + 16 * len(block.ids) + 2500 for block in self.blocks)

    @property
    def dimensions(self) -> int:
        return next((block.values.shape[1] for block in self.blocks if len(self._in_reach(block))), 0)

    def adding(self, ids: Ids, values: Bytes, pools: Pools) -> "Vectors":
        """Like carries in a binary counter, merges keep the blocks few and the cost of one more vector small."""
        blocks = list(self.blocks if values.shape[1] == self.dimensions else ())
        parts, rows = [(ids, values, pools)], len(ids)
        while blocks and len(blocks[-1].ids) <= min(max(_GROWTH * rows, _LEAST_BLOCK), _BLOCK - rows):
            rows += len((last := blocks.pop()).ids)
            parts.insert(0, (last.ids, last.values, last.pools))
        return Vectors((*blocks, _Block.of(*map(np.concatenate, zip(*parts, strict=True)))))

    def without(self, ids: Ids) -> "Vectors":
        ids = np.sort(ids)
        blocks = (block.without(gone) if len(gone := block.find(ids)[1]) else block for block in self.blocks)
        return Vectors(tuple(block for block in blocks if len(block.ids)))

    def products(self, ids: Ids, pools: Pools, directions: Floats) -> Floats:
        """Multiplies the messages' unit vectors by each column, with 0 for one that has none. Their pools save time."""
        order, found = ids.argsort(), np.zeros((directions.shape[1], len(ids)), np.float32)
        homes = pools.take(order).astype(np.intp)
        for block in self.blocks:
            wanted = order[block.has_pool.take(homes, mode="clip")]
            held, at = block.find(ids.take(wanted))
            if len(at) and block.values.shape[1] == len(directions):
                found[:, wanted.take(held)] = block.products(at, directions)
        return found

    def nearest(self, query: Floats, count: int) -> tuple[Ids, Floats]:
        """Returns roughly the `count` nearest messages, with their cosines."""
        parts = [(block, rows) for block in self.blocks if len(rows := self._in_reach(block))]
        share = count * _RESCORED / sum(len(rows) for _, rows in parts)
        close = [(block, block.closest(query, max(_LEAST_RESCORED, int(share * len(at))), at)) for block, at in parts]
        ids = np.concatenate([block.ids[at] for block, at in close])
        cosines = np.concatenate([block.products(at, query) for block, at in close])
        best = np.argsort(-cosines)[:count]
        return ids[best], cosines[best]

    def sample(self) -> Floats:
        """Returns evenly spread rows, to tell a close match from a usual one."""
        parts = [(block, self._in_reach(block)) for block in self.blocks]
        step = sum(len(rows) for _, rows in parts) // _SAMPLE + 1
        return unit(np.concatenate([block.values[rows[::step]] for block, rows in parts], dtype=np.float32))

    def _in_reach(self, block: _Block) -> Rows:
        if self.shown is not None and not self.shown[np.flatnonzero(block.has_pool)].all():
            return np.flatnonzero(self.shown.take(block.pools))
        return _ALL_ROWS[: len(block.ids)] if len(block.ids) <= _BLOCK else np.arange(len(block.ids))
