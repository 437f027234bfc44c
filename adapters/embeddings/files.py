"""Finds a sentence model's files: in a folder, in the hub's cache, or on the hub. It blocks, so call it on a thread."""

import json
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bot.domain.errors import ModelError

CONFIG, MODULES = "config.json", "modules.json"
POOLING, SENTENCE_CONFIG = "1_Pooling/config.json", "sentence_bert_config.json"
_TOKENIZER = "tokenizer.json"
_MODEL_FILES = (  # The first that exists is used.
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",  # sentence-transformers gives its 8-bit copy this name.
    "onnx/model.onnx",
    "model.onnx",
    "model.safetensors",
)
_ALLOWED = (
    "BACKSCROLL_EMBEDDING_MODEL must be multilingual, or a folder or a name on the model hub "
    "with tokenizer.json and model.onnx or model.safetensors"
)

Files = tuple[Path, Path, Path | None]


def model_files(source: str) -> Files:
    """Returns the weights, the tokenizer and the pooling's settings. Other settings lie beside the tokenizer."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        found = _find_files(lambda name: folder / name if (folder / name).is_file() else None)
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        found = _from_hub(source)
    else:
        found = None
    if not found:
        raise ModelError(f"{source} is no sentence model; {_ALLOWED}")
    return found


def settings(file: Path | None) -> Any:
    return json.loads(file.read_bytes()) if file and file.is_file() else None


def _find_files(find: Callable[[str], Path | None]) -> Files | None:
    if not (tokenizer := find(_TOKENIZER)):
        return None
    # The weights come last, so that a download that was cut short never passes for a model without settings.
    found = {name: find(name) for name in (CONFIG, MODULES, SENTENCE_CONFIG, POOLING)}
    model = next(filter(None, map(find, _MODEL_FILES)), None)
    return (model, tokenizer, found[POOLING]) if model else None


def _from_hub(source: str) -> Files | None:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

    def cached(name: str) -> Path | None:
        return Path(path) if isinstance(path := try_to_load_from_cache(source, name), str) else None

    def fetch(name: str) -> Path | None:
        try:
            return Path(hf_hub_download(source, name))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            # Mirrors answer a bare 403 or 404 for a file that they lack. No model lacks a tokenizer.
            cause = error.__cause__
            status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
            if name != _TOKENIZER and status in (403, 404):
                return None
            raise

    try:
        return _find_files(cached) or _find_files(fetch)
    except errors.RepositoryNotFoundError:
        return None
    except Exception:
        raise ModelError(f"the embedding model {source} could not be downloaded") from None
