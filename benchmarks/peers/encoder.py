"""The peers' embedding model: the published 8-bit ONNX file, on one thread, with all of onnxruntime's optimisations."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from benchmarks.peers.trial import Trial

DIMENSIONS, _MAX_TOKENS = 384, 256
Vectors = NDArray[np.float32]


class Encoder:
    def __init__(self, trial: Trial, batch: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session, self._batch = onnxruntime.InferenceSession(trial.model, options), batch
        tokenizer = Tokenizer.from_file(trial.tokenizer)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()

    def __call__(self, texts: Sequence[str]) -> Vectors:
        """Sorts the texts by length, so that a batch needs little padding. Long texts are quicker in small batches."""
        whole = [list(self._tokenizer.encode(text[: 8 * _MAX_TOKENS]).ids) for text in texts]
        ids = [row[:-1][: _MAX_TOKENS - 1] + row[-1:] for row in whole]
        order = sorted(range(len(ids)), key=lambda at: -len(ids[at]))
        vectors = np.empty((len(ids), DIMENSIONS), np.float32)
        while order:
            longest = len(ids[order[0]])
            size = min(self._batch, _MAX_TOKENS // longest)
            batch, order = order[:size], order[size:]
            tokens = np.array([ids[at] + [0] * (longest - len(ids[at])) for at in batch])
            mask = (tokens > 0).astype(np.int64)
            given = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
            vectors[batch] = (mask[:, None].astype(np.float32) @ self._session.run(None, given)[0])[:, 0]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors
