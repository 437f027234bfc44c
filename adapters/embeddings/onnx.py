"""Runs a sentence model. Every function here blocks, so call it on a thread."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapters.embeddings.convert import converted
from adapters.embeddings.files import CONFIG, SENTENCE_CONFIG, model_files, settings
from bot.memory.search.vectors import Floats, unit
from bot.settings.environment import parse_config

_MAX_TOKENS = 256  # Only the start of a long message is embedded.
_BATCH_TOKENS = 512  # A larger batch takes more memory and is no quicker.
_QUERY_PREFIX = "Represent this sentence for searching relevant passages: "
# Each family of models has a prefix for questions, one for messages, and may use its first token as the vector.
_FAMILIES = {
    r"\be5\b": ("query: ", "passage: ", False),
    r"\bbge\b.*\ben\b|arctic-embed|mxbai-embed": (_QUERY_PREFIX, "", True),
    r"\bbge\b": ("", "", True),
    r"nomic-embed": ("search_query: ", "search_document: ", False),
    "": ("", "", False),
}


class SentenceModel:
    def __init__(self, source: str, cache: Path | None = None) -> None:
        weights, tokenizer_file, pooling_file = model_files(source)
        model_file = converted(source, weights, tokenizer_file.parent, cache or parse_config({}).cache)
        # In a graph that others made, the texts of a batch may be rounded together, and so affect each other.
        self._batch_tokens = 0 if model_file == weights else _BATCH_TOKENS
        self._max_tokens = _token_limit(tokenizer_file.parent)
        import onnxruntime
        from tokenizers import Tokenizer

        family = next(style for pattern, style in _FAMILIES.items() if re.search(pattern, Path(source).name.lower()))
        self.question_prefix, self.message_prefix, self._first_token = family
        if pooling_file:
            self._first_token = bool(settings(pooling_file).get("pooling_mode_cls_token"))
        onnxruntime.disable_telemetry_events()  # A program that embeds the bot may have loaded it first.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More threads spin between calls, and gain little on one sentence.
        options.enable_mem_pattern = False  # It would keep a plan for each shape of batch, and saves no time.
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(model_file), options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self.embed(["ready"])

    def embed(self, texts: Sequence[str]) -> Floats:
        """Texts of one length in tokens run together, and equal ones run once."""
        tokens, vectors = [self.tokens(text) for text in texts], dict[tuple[int, ...], Floats]()
        for length, alike in groupby(sorted(set(tokens), key=len), len):
            rows, size = list(alike), max(self._batch_tokens // max(length, 1), 1)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                vectors.update(zip(batch, self._run(np.array(batch, np.int64)), strict=True))
        return unit(np.array([vectors[row] for row in tokens]))

    def tokens(self, text: str) -> tuple[int, ...]:
        ids = tuple(self._tokenizer.encode(text[: _MAX_TOKENS * 8]).ids)
        return ids if len(ids) <= self._max_tokens else ids[: self._max_tokens - 1] + ids[-1:]

    def _run(self, tokens: NDArray[np.int64]) -> Floats:
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        given["position_ids"] = np.arange(tokens.shape[1], dtype=np.int64)[None]
        states: Floats = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        return states if states.ndim == 2 else states[:, 0] if self._first_token else states.sum(axis=1)


def _token_limit(folder: Path) -> int:
    trained = (settings(folder / SENTENCE_CONFIG) or {}).get("max_seq_length")
    possible = (settings(folder / CONFIG) or {}).get("max_position_embeddings")
    return min(trained or _MAX_TOKENS, possible or _MAX_TOKENS, _MAX_TOKENS)
