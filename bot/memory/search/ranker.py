"""Turns features into each message's chance of holding the answer, with weights from `benchmarks.fit_recall`."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from bot.memory.search.vectors import PRODUCTS, Floats


@dataclass(frozen=True, slots=True)
class Network:
    """It adds to a linear score one small hidden layer, for features that only count together."""

    linear: Floats
    hidden: Floats  # It has a row for each feature.
    bias: Floats
    output: Floats
    names: tuple[str, ...] = ()

    def scores(self, table: Floats) -> Floats:
        weights, scores = np.vstack([self.hidden.T, self.linear]), np.empty((len(self.bias) + 1, table.shape[1]), "f")
        for start in range(0, table.shape[1], piece := PRODUCTS // weights.size):
            np.matmul(weights, table[:, start : start + piece], out=scores[:, start : start + piece])
        layer = np.maximum(scores[:-1], -self.bias[:, None], out=scores[:-1])  # The bias is added last, to the sum.
        return np.asarray(scores[-1] + np.einsum("h,hn->n", self.output, layer) + np.vecdot(self.output, self.bias))


@cache
def network(with_meaning: bool) -> Network:
    weights = json.loads(files("bot.memory.search").joinpath("weights.json").read_text("utf-8"))
    chosen = weights["meaning" if with_meaning else "keywords"]
    rows = np.array(list(chosen["features"].values()), np.float32)  # A row has the linear weight, then the hidden ones.
    bias, output = np.array([chosen["bias"], chosen["output"]], np.float32)
    return Network(rows[:, 0].copy(), rows[:, 1:].copy(), bias, output, tuple(chosen["features"]))
