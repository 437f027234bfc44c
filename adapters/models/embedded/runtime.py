"""This process runs llama.cpp's server on loopback for as long as the bot holds its stdin open.

It writes one line of JSON to stdout: its address and key, or why it could not start.
"""

import hashlib
import json
import logging
import os
import re
import secrets
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from bot.domain.errors import BackscrollError, InputError, ModelError

_SETTING = "BACKSCROLL_EMBEDDED_MODEL"
_ALLOWED = "a GGUF file, a folder with config.json and safetensors, or a name on the model hub"
_TEXT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]


def main(source: str, cache: str, context: str) -> None:
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()
    report, devnull = os.fdopen(os.dup(1), "w"), os.open(os.devnull, os.O_WRONLY)
    os.dup2(devnull, 1)
    key = secrets.token_urlsafe(32)
    try:
        path = _gguf_file(source, Path(cache))
        os.dup2(devnull, 2)  # The progress bars are done, and llama.cpp's log may quote prompts.
        server = _serve(path, int(context), key)
    except BackscrollError as error:
        print(json.dumps({"error": str(error), "bad_input": isinstance(error, InputError)}), file=report, flush=True)
    else:
        print(json.dumps({"url": f"{server.listening_address}/v1", "key": key}), file=report, flush=True)
    watch.join()


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _serve(path: Path, context: int, key: str) -> Any:
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Spinning threads crawl as soon as one core is busy.
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = params.warmup = False
    params.n_ctx, params.n_parallel, params.n_predict = context, 1, 1_024
    params.n_batch = params.n_ubatch = 64  # A cancelled call stops between two batches.
    params.cache_ram_mib = 256  # This keeps the prompts of other sessions and of interrupted background work.
    params.cpuparams.poll = params.cpuparams_batch.poll = 0
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        raise InputError(f"BACKSCROLL_EMBEDDED_MODEL: llama.cpp cannot load {path}; delete or replace it") from None


def _gguf_file(source: str, cache: Path) -> Path:
    """Finds the model's file: as given, in the cache, or by fetching and converting it."""
    path = Path(source).expanduser()
    try:
        if path.is_file():
            return _checked(path)
        if path.is_dir():
            return _from_folder(path, cache)
        if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) and not source.endswith(".gguf"):
            return _cached(cache, path.name, source, lambda: _fetch(source))
    except OSError as error:
        where = error.filename or cache
        raise InputError(
            f"the embedded model cannot use {where}: {error.strerror or 'no space left'}; "
            f"check {_SETTING} and BACKSCROLL_CACHE"
        ) from None
    raise InputError(f"{_SETTING} must be {_ALLOWED}; {source} does not exist")


def _checked(path: Path) -> Path:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise InputError(f"{_SETTING} must be {_ALLOWED}; {path} is no GGUF file")
    return path


def _from_folder(folder: Path, cache: Path) -> Path:
    if len(ready := list(folder.glob("*.gguf"))) == 1:
        return _checked(ready[0])
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{_SETTING} must be {_ALLOWED}; {folder} holds neither safetensors nor just one GGUF file")
    files = sorted(file for file in folder.resolve().iterdir() if file.suffix in (".safetensors", ".json", ".jinja"))
    version = repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    return _cached(cache, folder.resolve().name, version, lambda: folder)


def _cached(cache: Path, name: str, version: str, fetch: Callable[[], Path]) -> Path:
    target = cache / "models" / f"{name}-{hashlib.sha256(version.encode()).hexdigest()[:12]}.gguf"
    if target.is_file():
        return target
    from adapters.models.embedded.convert import convert

    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.is_file():
            draft = target.with_suffix(".part")
            try:
                convert(fetch(), draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    return target


def _fetch(name: str) -> Path:
    from huggingface_hub import errors, snapshot_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    print(f"Fetching the embedded model, {name}. This happens once.", file=sys.stderr)
    try:
        return Path(snapshot_download(name, allow_patterns=[*_TEXT_FILES, "model*.safetensors"]))
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(f"{_SETTING} must be {_ALLOWED}; {name} is neither here nor open on the hub") from None
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else "the model hub cannot be reached"
        raise ModelError(
            f"the embedded model, {name}, could not be downloaded: {cause}. Try again, point {_SETTING} at a folder "
            "or a GGUF file, or set OPENAI_API_KEY or OPENAI_BASE_URL"
        ) from None


if __name__ == "__main__":
    main(*sys.argv[1:])
