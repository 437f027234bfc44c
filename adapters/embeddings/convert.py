"""Converts a sentence model to our own ONNX graph, once. The result is kept in the cache."""

import hashlib
import logging
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from adapters.embeddings.files import CONFIG, MODULES, POOLING, settings
from bot.concurrency import child_process
from bot.domain.errors import ModelError

log = logging.getLogger(__name__)

_VERSION = 2  # Raise it when the graph changes.
_DEFAULT_SIZE, _DEFAULT_SHA256 = 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
_MODEL, _WEIGHTS = "model.onnx", "weights.bin"
_SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


def converted(source: str, weights: Path, folder: Path, cache: Path) -> Path:
    """Returns the file to run. The default model can run as it is, only more slowly, and any other ONNX file must."""
    if weights.suffix == ".safetensors":
        return _cached(source, weights, folder, cache)
    if weights.stat().st_size == _DEFAULT_SIZE:
        with weights.open("rb") as file, suppress(ModelError):
            if hashlib.file_digest(file, "sha256").hexdigest() == _DEFAULT_SHA256:
                return _cached(source, weights, folder, cache)
    return weights


def _cached(source: str, weights: Path, folder: Path, cache: Path) -> Path:
    _check(source, folder)
    files = [weights.resolve(), (folder / CONFIG).resolve()]
    version = repr([_VERSION, *((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    target = cache / "models" / f"embedding-{hashlib.sha256(version.encode()).hexdigest()[:12]}"
    if not _is_whole(target):
        log.info("Converting the embedding model %s. This happens once.", source)
        if problem := _convert_in_child(weights, folder, target):
            raise ModelError(f"the embedding model {source} {problem}")
    return target / _MODEL


def _convert_in_child(weights: Path, folder: Path, target: Path) -> str:
    """Returns what went wrong. Importing the onnx package would stop the event loop, and keep its memory for good."""
    try:
        with subprocess.Popen(child_process.command(__name__), **child_process.OPTIONS) as child:
            problem, _ = child.communicate(pickle.dumps((weights, folder, target)))
    except OSError as error:
        return f"cannot be converted, as no process could be started: {error}"
    status = child.returncode
    return f"could not be converted, as the process ended with status {status}" if status else problem.decode()


def main() -> None:
    """Runs in the child. It holds the lock itself, since it may outlive the bot."""
    weights, folder, target = pickle.load(sys.stdin.buffer)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not _is_whole(target):
                _write(weights, folder, target)
    except OSError as error:
        sys.stdout.write(f"cannot be saved: {error.strerror or 'no space left'}; check BACKSCROLL_CACHE")
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError):
        sys.stdout.write("is damaged or incomplete; fetch it again")


def _check(source: str, folder: Path) -> None:
    """Refuses other kinds of model, which would convert without an error and then give wrong vectors."""
    config = {"position_embedding_type": "absolute"} | (settings(folder / CONFIG) or {})
    steps = {step["type"].rpartition(".")[2] for step in settings(folder / MODULES) or ()}
    pooling = [key for key, on in (settings(folder / POOLING) or {}).items() if key.startswith("pooling_mode_") and on]
    if (
        any(config.get(key) != value for key, value in _SUPPORTED.items())
        or not steps <= {"Transformer", "Pooling", "Normalize"}
        or pooling not in ([], ["pooling_mode_mean_tokens"], ["pooling_mode_cls_token"])
    ):
        raise ModelError(
            f"the embedding model {source} cannot be converted: only plain BERT, with its config.json and mean or "
            "first-token pooling, can; point BACKSCROLL_EMBEDDING_MODEL at an ONNX copy"
        )


def _is_whole(folder: Path) -> bool:
    return (folder / _MODEL).is_file() and (folder / _WEIGHTS).is_file()


def _write(weights: Path, folder: Path, target: Path) -> None:
    from adapters.embeddings.bert import Bert  # Only the child imports the onnx package.

    draft = target.with_suffix(".part")
    draft.mkdir(exist_ok=True)  # A killed process leaves it behind.
    try:
        with (draft / _WEIGHTS).open("wb") as numbers, (draft / _MODEL).open("wb") as model:
            model.write(Bert(weights, settings(folder / CONFIG), numbers).build())
            for file in (numbers, model):
                file.flush()
                os.fsync(file.fileno())
        shutil.rmtree(target, ignore_errors=True)
        draft.replace(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
