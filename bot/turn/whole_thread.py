"""A whole thread as the platform has it, for a catch-up. It is stored only where every message is."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import partial

from bot.concurrency.once import Once
from bot.core import Core
from bot.domain import limits
from bot.domain.commands import command_words
from bot.domain.errors import PlatformError
from bot.domain.messages import Message, Said
from bot.domain.model_calls import ChatMessage, Completion
from bot.domain.turns import SessionState
from bot.memory.catch_up.points import PointTaker
from bot.settings.policy import Policy
from bot.turn.question import unstored
from bot.turn.threads import store_thread

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 90


class WholeThread:
    def __init__(self, core: Core, state: SessionState, policy: Policy, shared: Once) -> None:
        """Callers who hold `shared` at the same time fetch the thread once, and pay for its points once."""
        self._core, self._state, self._policy, self._shared = core, state, policy, shared
        self._asked = time.monotonic()
        self._fetched: list[Said] | None = None
        self._shown: list[Said] = []
        self.is_stored = policy.listen == "all"
        self.read_from = 0.0  # Messages before this time were not read.
        self.problem = ""  # This is shown to the member.

    async def read(self) -> list[Message] | None:
        """Returns the messages that the log lacks, each with an id below 0, or None if they are stored."""
        if self._fetched is None:
            fetch = self._shared.get(("fetch", self.is_stored), self._fetch, self._asked)
            self._fetched, self.read_from, self.problem = await fetch
        if self.is_stored:
            return None
        self._shown = await self._unstored()
        return await self._shared.get(tuple(self._shown), self._as_messages)

    def sharing(self, taker: PointTaker) -> PointTaker:
        """Points on unstored messages are shared in memory, between those who would send the very same prompt."""

        async def ask(messages: tuple[ChatMessage, ...], most: int) -> Completion:
            return await self._shared.get((messages, most), partial(taker.ask, messages, most))

        return taker if self.is_stored else replace(taker, ask=ask, changed=self._changed)

    async def _changed(self) -> set[int]:
        """No erasure knows of a message that is not stored, so the marks that it leaves are read again."""
        standing = set(await self._unstored()) if self._shown else set()
        return {-number for number, said in enumerate(reversed(self._shown), 1) if said not in standing}

    async def _unstored(self) -> list[Said]:
        async with self._core.heavy.step(self._state.place.server):
            return await self._core.store.log.unstored(self._state.place, self._fetched or ())

    async def _as_messages(self) -> list[Message]:
        return [
            (await unstored(self._core, self._state.place, said.author, said.text))._replace(
                id=-number, external_id=said.id, time=said.time, position=said.time, reply_to=said.reply_to
            )
            for number, said in enumerate(reversed(self._shown), 1)
        ]

    async def _fetch(self) -> tuple[list[Said], float, str]:
        """Returns the messages, `read_from` and `problem`."""
        core, place, retention = self._core, self._state.place, self._policy.retention
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                page = await core.platforms[place.platform].reader.latest(place, limits.CATCH_UP_THREAD)
        except (PlatformError, TimeoutError) as error:
            cause = str(error) or "it took too long"
            log.warning("%s could not be read for a catch-up: %s", place.session, cause)
            return [], 0, f"I could not read the thread ({cause}), so this covers only what I hold of it."
        if not page:
            return [], 0, ""
        fetched = [
            said
            for said in page.messages
            if not said.author.is_self
            and command_words(said.text) is None
            and not (retention and said.time < core.clock() - retention)
        ]
        if self.is_stored and fetched:
            await store_thread(core, self._state, self._policy, fetched, 0, since_wipe=True)
        return fetched, page.since if len(page.messages) > 1 else 0, ""
