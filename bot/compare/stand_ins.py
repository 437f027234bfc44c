"""What a replay uses in place of the bot's own model and embedder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from bot.domain.messages import Count
from bot.domain.model_calls import Completion, Request
from bot.domain.ports import Embedder, Model
from bot.memory.search.vectors import Floats

_LENGTH = re.compile(r"at most (\d+) words")
_FILLER = "This stands in for a summary: who said what, on which date (2025-01-31), and what they decided in the end."


@dataclass(frozen=True, slots=True)
class DryRun:
    """Writes summaries that have the length asked for and say nothing, and finds no facts."""

    window: Callable[[str], int]

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if request.json_schema:
            return Completion('{"facts": []}')
        words = int(_LENGTH.findall(request.messages[-1].content)[-1])  # The task comes after the chat.
        return Completion(" ".join(islice(cycle(_FILLER.split()), words)))

    def context_window(self, model: str) -> int:
        return self.window(model)

    def takes_images(self, model: str) -> bool:
        return False

    async def close(self) -> None:
        pass


@dataclass
class Relay:
    """A model that stands in front of another, to print or count what passes, builds on this."""

    model: Model

    def context_window(self, model: str) -> int:
        return self.model.context_window(model)

    def takes_images(self, model: str) -> bool:
        return self.model.takes_images(model)

    async def close(self) -> None:
        await self.model.close()


@dataclass(slots=True)
class Tallied(Relay):
    """Counts the calls that go to a model."""

    count: Count
    counting: bool = True
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        answer = await self.model.complete(request, on_text)
        if self.counting:
            self.calls += 1
            self.prompt_tokens += answer.prompt_tokens or sum(self.count(one.content) for one in request.messages)
            self.completion_tokens += answer.completion_tokens or self.count(answer.text)
        return answer


class EmbedOnce:
    """Several replays read the same messages, and embedding them is the slowest part of each."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder, self.name, self.problem = embedder, embedder.name, embedder.problem
        self._known: dict[tuple[str, bool], Floats] = {}

    async def load(self) -> bool:
        return await self._embedder.load()

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        if new := list(dict.fromkeys(text for text in texts if (text, query) not in self._known)):
            vectors = await self._embedder.embed(new, query=query)
            self._known.update(zip(((text, query) for text in new), vectors, strict=True))
        return np.array([self._known[text, query] for text in texts])

    async def close(self) -> None:
        await self._embedder.close()
