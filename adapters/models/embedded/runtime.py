"""This process runs llama.cpp's server on loopback for as long as the bot holds its stdin open.

It writes one line of JSON to stdout: its address and key, or why it could not start.
"""

import json
import os
import secrets
import sys
import threading
from pathlib import Path
from typing import Any

from adapters.models.embedded.weights import gguf_file
from bot.domain.errors import BackscrollError, InputError


def main(source: str, cache: str, context: str) -> None:
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()
    report, devnull = os.fdopen(os.dup(1), "w"), os.open(os.devnull, os.O_WRONLY)
    os.dup2(devnull, 1)
    key = secrets.token_urlsafe(32)
    try:
        path = gguf_file(source, Path(cache))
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


if __name__ == "__main__":
    main(*sys.argv[1:])
