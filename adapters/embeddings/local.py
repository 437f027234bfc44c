"""Embeds in this process, on threads. A reply never waits for the model to load."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from adapters.embeddings.onnx import SentenceModel
from bot.concurrency.threads import in_daemon_thread
from bot.domain.errors import ModelError
from bot.memory.search.vectors import Floats
from bot.monitoring.spending import LOCAL

log = logging.getLogger(__name__)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_WAIT_SECONDS = 120.0  # `load` waits this long for a download, which then continues in the background.
RETRY_AFTER = 300.0
_CLOSE_SECONDS = 2  # This is enough to load a model that is on disk.
_MAX_QUEUED_QUESTIONS = 50  # In a burst, further questions use keyword search instead of waiting.
_CACHED_QUESTIONS = 256
_PART = 4000  # The model reads this many characters in about 50 ms.


class LocalEmbedder:
    def __init__(self, source: str = "", cache: Path | None = None) -> None:
        if source.lower() == "multilingual" and not Path(source, "tokenizer.json").is_file():  # A model's folder wins.
            source = MULTILINGUAL_MODEL
        self._source, self._cache = source or DEFAULT_MODEL, cache
        self.name = LOCAL + self._source
        self.problem: str | None = "the embedding model has not loaded yet"
        self._model: SentenceModel | None = None
        self._loading: asyncio.Future[None] | None = None
        self._began = 0.0
        self._warned = False
        self._waiting = 0
        # A question is soon embedded again as a message. Keys are hashes, so no text is kept.
        self._question_vectors = dict[int, Floats]()
        self._for_questions = ThreadPoolExecutor(1, "embed-question")
        self._for_messages = ThreadPoolExecutor(1, "embed-messages")

    async def load(self) -> bool:
        if self._model is None:
            loading = self._start()
            await asyncio.wait([loading], timeout=max(self._began + MAX_WAIT_SECONDS - time.monotonic(), 0))
            if not loading.done():
                self._failed(f"the download of the embedding model {self._source} has not finished")
        return self._model is not None

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        if (model := self._model) is None:
            self._start()
            raise ModelError(self.problem or "the embedding model has only just loaded")
        if query and self._waiting >= _MAX_QUEUED_QUESTIONS:
            raise ModelError("the embedding model is busy")
        threads = self._for_questions if query else self._for_messages
        self._waiting += query
        run = asyncio.get_running_loop().run_in_executor
        try:
            parts = [texts] if sum(map(len, texts)) <= _PART else await run(threads, _parts, model, texts)
            vectors = dict[str, Floats]()
            for part in parts:
                vectors.update(zip(part, await run(threads, self._embed, model, part, query), strict=True))
            return np.array([vectors[text] for text in texts])
        except Exception as error:
            raise ModelError(f"the embedding model failed ({type(error).__name__})") from None
        finally:
            self._waiting -= query

    async def close(self) -> None:
        for threads in (self._for_questions, self._for_messages):
            threads.shutdown(wait=False, cancel_futures=True)
        if self._loading:  # An exit while onnxruntime is loading a model aborts the process.
            await asyncio.wait([self._loading], timeout=_CLOSE_SECONDS)

    def _embed(self, model: SentenceModel, texts: Sequence[str], query: bool) -> list[Floats]:
        texts = [(model.question_prefix if query else model.message_prefix) + text for text in texts]
        known = self._question_vectors
        if query:
            if len(known) >= _CACHED_QUESTIONS:
                known.clear()
            rows = list(model.embed(texts))
            known.update(zip(map(hash, texts), rows, strict=True))
            return rows
        found = {text: row for text in texts if (row := known.pop(hash(text), None)) is not None}
        if lacking := [text for text in texts if text not in found]:
            found.update(zip(lacking, model.embed(lacking), strict=True))
        return [found[text] for text in texts]

    def _start(self) -> "asyncio.Future[None]":
        if self._loading is None or (self._loading.done() and time.monotonic() - self._began > RETRY_AFTER):
            self._began, self._loading = time.monotonic(), in_daemon_thread(self._load)
        return self._loading

    def _load(self) -> None:
        try:
            self._model, self.problem = SentenceModel(self._source, self._cache), None
        except ModelError as error:
            self._failed(str(error))
        except Exception as error:
            self._failed(f"the embedding model {self._source} cannot be run ({type(error).__name__})")

    def _failed(self, problem: str) -> None:
        self.problem = problem
        if not self._warned:
            self._warned = True
            log.warning("Recall goes by keywords only for now: %s", problem)


def _parts(model: SentenceModel, texts: Sequence[str]) -> list[Sequence[str]]:
    """Callers take turns on the thread after each part, so that a message does not wait for a batch of a manual.

    Texts of one length stay together, since the model runs them at once.
    """
    parts, characters = list[list[str]](), _PART
    for text in sorted(set(texts), key=lambda text: len(model.tokens(text))):
        if characters >= _PART:
            parts.append([])
            characters = 0
        parts[-1].append(text)
        characters += len(text)
    return list(parts)
