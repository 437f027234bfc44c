"""Embeds through an OpenAI-compatible server."""

import asyncio
import base64
import logging
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from adapters.models.openai.faults import ENDLESS, GARBLED, Fault
from adapters.models.openai.server import Server
from bot.domain.errors import ModelError
from bot.memory.search.vectors import Floats, unit
from bot.monitoring.spending import BilledError
from bot.settings.environment import Config

log = logging.getLogger(__name__)

DEFAULT_MODEL = "text-embedding-3-small"
QUESTION_SECONDS = 2.0  # A reply waits no longer for its question's vector.
REST_SECONDS = 30.0  # After a question's vector has failed, questions use keyword search for this long.
_DIMENSIONS = 512  # Models that can shorten their vectors then take a third of the memory.
_SAFE_CHARACTERS = 200
_NO_VECTOR = "the embedding server sent something that is no vector"


class RemoteEmbedder:
    def __init__(self, config: Config) -> None:
        self.name = config.embedding_model or DEFAULT_MODEL
        self.problem: str | None = None
        self._server, self._timeout = Server.of(config), config.model_timeout
        self._paused_until = 0.0

    async def load(self) -> bool:
        await self._server.sdk()
        return True

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        if query and self.problem and time.monotonic() < self._paused_until:
            raise ModelError(self.problem)
        try:
            async with asyncio.timeout(QUESTION_SECONDS if query else self._timeout):
                vectors = await self._ask(texts)
        except (ModelError, TimeoutError) as error:
            problem = str(error) or "the embedding server took too long to answer"
            if not self.problem:
                log.warning("Recall goes by keywords only for now: %s", problem)
            self.problem = problem
            if query:  # A large batch may meet a rate limit or a time-out that a question does not.
                self._paused_until = time.monotonic() + REST_SECONDS
            raise (BilledError if isinstance(error, BilledError | TimeoutError) else ModelError)(problem) from None
        self.problem = None
        return vectors

    async def close(self) -> None:
        await self._server.close()

    async def _ask(self, texts: Sequence[str]) -> Floats:
        body = {"model": self.name, "input": [text.strip() or "." for text in texts], "encoding_format": "base64"}
        shorter = {"dimensions": _DIMENSIONS} if "text-embedding-3" in self.name else {}
        answers: list[Any] = []
        try:
            await self._server.post("/embeddings", body | shorter, answers.extend)
            return _vectors(answers[0], len(texts))
        except Fault as fault:
            if fault.cause in (GARBLED, ENDLESS):
                raise BilledError(_NO_VECTOR) from None
            if not (status := fault.status):
                raise ModelError("the embedding server cannot be reached") from None
            # The refusal may be of the request's size, or of one long text, which must not stop all after it.
            if status in (400, 413, 422, 500):
                if len(texts) > 1:
                    return await self._ask_in_halves(texts)
                if len(texts[0]) > _SAFE_CHARACTERS:
                    return await self._ask([texts[0][: max(len(texts[0]) // 2, _SAFE_CHARACTERS)]])
            advice = {401: "; check OPENAI_API_KEY", 404: "; check BACKSCROLL_EMBEDDING_MODEL"}.get(status, "")
            raise ModelError(f"the embedding server answered with status {status}{advice}") from None
        except (LookupError, TypeError, ValueError, AttributeError):
            raise BilledError(_NO_VECTOR) from None

    async def _ask_in_halves(self, texts: Sequence[str]) -> Floats:
        first = await self._ask(texts[: len(texts) // 2])
        try:
            return np.concatenate([first, await self._ask(texts[len(first) :])])
        except ModelError as error:
            raise BilledError(str(error)) from None


def _vectors(answer: Any, count: int) -> Floats:
    rows = [item["embedding"] for item in sorted(answer["data"], key=lambda item: item.get("index", 0))]
    # Some servers send lists of numbers, whatever was asked for.
    decoded = [np.frombuffer(base64.b64decode(row), "<f4") if isinstance(row, str) else row for row in rows]
    vectors = np.array(decoded, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError
    return unit(vectors)
