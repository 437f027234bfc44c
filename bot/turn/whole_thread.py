"""A whole thread as the platform has it, for a catch-up. It is stored only where every message is."""

import asyncio
import logging
from itertools import accumulate

from bot.core import Core
from bot.domain import limits
from bot.domain.commands import command_words
from bot.domain.errors import PlatformError, StaleError
from bot.domain.messages import Message, Said
from bot.domain.turns import SessionState
from bot.settings.policy import Policy
from bot.turn.question import unstored
from bot.turn.threads import store_thread

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 90


class WholeThread:
    def __init__(self, core: Core, state: SessionState, policy: Policy) -> None:
        self._core, self._state, self._policy = core, state, policy
        self._fetched: list[Said] | None = None
        self._shown: list[Said] = []
        self.is_stored = policy.listen == "all"
        self.read_from = 0.0  # the thread has older messages than this, which were not read
        self.problem = ""  # in words for members

    async def read(self, tokens: int) -> list[Message] | None:
        """The newest messages within `tokens` that the log lacks, each with an id below 0. None if they are stored."""
        core, place = self._core, self._state.place
        if self._fetched is None:
            self._fetched = await self._fetch()
            if self.is_stored and self._fetched:
                await store_thread(core, self._state, self._policy, self._fetched, 0, since_wipe=True)
        if self.is_stored:
            return None
        self._shown = await core.store.log.unstored(place, self._fetched)
        messages = [
            (await unstored(core, place, said.author, said.text))._replace(
                id=-number, external_id=said.id, time=said.time, position=said.time, reply_to=said.reply_to
            )
            for number, said in enumerate(reversed(self._shown), 1)
        ]
        sizes = accumulate(min(message.tokens, limits.CATCH_UP_MESSAGE_TOKENS) for message in messages)
        kept = [message for message, total in zip(messages, sizes, strict=True) if total <= tokens]
        if kept and len(kept) < len(messages):
            self.read_from = kept[-1].time
        return kept

    async def require_unchanged(self) -> None:
        """No erasure knows of a message that is not stored, so the marks that it leaves are read again."""
        if self._shown and await self._core.store.log.unstored(self._state.place, self._fetched or ()) != self._shown:
            raise StaleError

    async def _fetch(self) -> list[Said]:
        core, place, retention = self._core, self._state.place, self._policy.retention
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                page = await core.platforms[place.platform].reader.latest(place, limits.CATCH_UP_THREAD)
        except (PlatformError, TimeoutError) as error:
            cause = str(error) or "it took too long"
            log.warning("%s could not be read for a catch-up: %s", place.session, cause)
            self.problem = f"I could not read the thread ({cause}), so this covers only what I hold of it."
            return []
        if not page:
            return []
        self.read_from = page.since if len(page.messages) > 1 else 0
        return [
            said
            for said in page.messages
            if not said.author.is_self
            and command_words(said.text) is None
            and not (retention and said.time < core.clock() - retention)
        ]
