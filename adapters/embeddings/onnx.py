"""Finds a sentence model's files and runs it. Every function here blocks, so call it on a thread."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from bot.domain.errors import ModelError
from bot.memory.search.vectors import Floats, unit

_MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_ALLOWED = "BACKSCROLL_EMBEDDING_MODEL must be a folder or a name on the model hub, with tokenizer.json and model.onnx"
_POOLING = "1_Pooling/config.json"
_MAX_TOKENS = 256  # only the start of a long message is embedded
_QUERY_PREFIX = "Represent this sentence for searching relevant passages: "
# By name: what a family wants before a question and before a message, and whether its first token is the vector.
_FAMILIES = {
    r"\be5\b": ("query: ", "passage: ", False),
    r"\bbge\b.*\ben\b|arctic-embed|mxbai-embed": (_QUERY_PREFIX, "", True),
    r"\bbge\b": ("", "", True),
    r"nomic-embed": ("search_query: ", "search_document: ", False),
    "": ("", "", False),
}


class SentenceModel:
    def __init__(self, source: str) -> None:
        model_file, tokenizer_file, pooling_file = model_files(source)
        import onnxruntime
        from tokenizers import Tokenizer

        family = next(style for pattern, style in _FAMILIES.items() if re.search(pattern, Path(source).name.lower()))
        self.question_prefix, self.message_prefix, self._first_token = family
        if pooling_file:
            self._first_token = bool(json.loads(pooling_file.read_text("utf-8")).get("pooling_mode_cls_token"))
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more threads spin between calls, and gain little on one sentence
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(model_file), options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self.embed(["ready"])

    def embed(self, texts: Sequence[str]) -> Floats:
        """One at a time: padding wastes more than a batch saves, and a quantised batch's members affect each other."""
        return unit(np.array([self._embed(text) for text in texts]))

    def _embed(self, text: str) -> Floats:
        ids = list(self._tokenizer.encode(text[: _MAX_TOKENS * 8]).ids)
        tokens = np.array([ids if len(ids) <= _MAX_TOKENS else ids[: _MAX_TOKENS - 1] + ids[-1:]], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        states: Floats = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        return states if states.ndim == 1 else states[0] if self._first_token else states.mean(axis=0)


def model_files(source: str) -> tuple[Path, Path, Path | None]:
    folder = Path(source).expanduser()
    if folder.is_dir():
        found = _find_files(lambda name: folder / name if (folder / name).is_file() else None)
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        found = _find_files(lambda name: _cached(source, name)) or _download(source)
    else:
        found = None
    if not found:
        raise ModelError(f"{source} is no ONNX sentence model; {_ALLOWED}")
    return found


def _find_files(find: Callable[[str], Path | None]) -> tuple[Path, Path, Path | None] | None:
    if (tokenizer := find("tokenizer.json")) and (model := next(filter(None, map(find, _MODEL_FILES)), None)):
        return model, tokenizer, find(_POOLING)
    return None


def _cached(source: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(source, name)
    return Path(path) if isinstance(path, str) else None


def _download(source: str) -> tuple[Path, Path, Path | None] | None:
    from huggingface_hub import errors, hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

    def fetch(name: str) -> Path | None:
        if name == "tokenizer.json":  # the first: its failure tells an unreachable hub from a missing file
            return Path(hf_hub_download(source, name))
        with suppress(errors.EntryNotFoundError):
            return Path(hf_hub_download(source, name))
        return None

    try:
        return _find_files(fetch)
    except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError):
        return None
    except Exception:
        raise ModelError(f"the embedding model {source} could not be downloaded") from None
