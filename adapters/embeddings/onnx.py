"""Runs a sentence model. Every function here blocks, so call it on a thread."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from adapters.embeddings.convert import converted
from adapters.embeddings.files import CONFIG, SENTENCE_CONFIG, model_files, settings
from bot.memory.search.vectors import Floats, unit
from bot.settings.environment import parse_config

_MAX_TOKENS = 256  # Only the start of a long message is embedded.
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
        model_file, tokenizer_file, pooling_file = model_files(source)
        if model_file.suffix == ".safetensors":
            model_file = converted(source, model_file, cache or parse_config({}).cache)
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
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(model_file), options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self.embed(["ready"])

    def embed(self, texts: Sequence[str]) -> Floats:
        """Takes one text at a time, since padding is slow and the texts of a quantised batch affect each other."""
        return unit(np.array([self._embed(text) for text in texts]))

    def _embed(self, text: str) -> Floats:
        ids = list(self._tokenizer.encode(text[: _MAX_TOKENS * 8]).ids)
        tokens = np.array([ids if len(ids) <= self._max_tokens else ids[: self._max_tokens - 1] + ids[-1:]], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        given["position_ids"] = np.arange(tokens.size, dtype=np.int64)[None]
        states: Floats = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        return states if states.ndim == 1 else states[0] if self._first_token else states.mean(axis=0)


def _token_limit(folder: Path) -> int:
    trained = (settings(folder / SENTENCE_CONFIG) or {}).get("max_seq_length")
    possible = (settings(folder / CONFIG) or {}).get("max_position_embeddings")
    return min(trained or _MAX_TOKENS, possible or _MAX_TOKENS, _MAX_TOKENS)
