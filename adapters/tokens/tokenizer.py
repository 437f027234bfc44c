"""Counts tokens with tiktoken, and with an estimate until its vocabulary is there."""

import logging
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from adapters.tokens.estimate import estimate
from bot.concurrency.threads import in_daemon_thread
from bot.domain.text.strings import slices

log = logging.getLogger(__name__)

_SLICE = 4_000  # tiktoken slows down, and at last fails, on very long unbroken runs.
_WARN_AFTER_SECONDS = 20.0  # tiktoken's download has no time-out of its own.


class Tokenizer:
    def __init__(self, model_name: str, cache: Path | None = None) -> None:
        if cache:
            _keep_download_in(cache / "tiktoken")
        self._encode: Callable[[str], list[int]] | None = None
        self._warn_once = threading.Lock()
        self._loading = threading.Thread(target=self._load, args=(model_name,), name="tokenizer", daemon=True)
        self._loading.start()

    def count(self, text: str) -> int:
        if self._encode is None:
            return estimate(text)
        return sum(map(len, map(self._encode, slices(text, _SLICE))))  # Slices end at spaces, as tokens do.

    async def ready(self, timeout: float | None = None) -> bool:
        """Waits until the vocabulary has loaded or failed, or the time is up. Returns whether counts are exact."""
        await in_daemon_thread(lambda: self._loading.join(timeout))
        return self._encode is not None

    def _load(self, model_name: str) -> None:
        slow = threading.Timer(_WARN_AFTER_SECONDS, self._warn_estimating, ["the download is slow"])
        slow.daemon = True
        slow.start()
        try:
            import tiktoken

            try:
                name = tiktoken.encoding_name_for_model(model_name.rpartition("/")[2])
            except KeyError:
                # cl100k is nearer to other makers' vocabularies, and gives the higher count.
                name = "o200k_base" if re.search(r"(^|/)gpt-[5-9]", model_name) else "cl100k_base"
            self._encode = tiktoken.get_encoding(name).encode_ordinary
        except Exception as error:
            self._warn_estimating(type(error).__name__)
        finally:
            slow.cancel()

    def _warn_estimating(self, cause: str) -> None:
        if self._warn_once.acquire(blocking=False):
            log.warning(
                "tiktoken's vocabulary could not be loaded (%s), so token counts are estimates that err high. "
                "For exact counts, allow the download or point TIKTOKEN_CACHE_DIR at a copy.",
                cause,
            )


def _keep_download_in(folder: Path) -> None:
    """tiktoken takes its folder from this variable alone, and otherwise uses one that a reboot empties."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(folder))
