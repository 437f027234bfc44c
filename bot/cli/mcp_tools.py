"""Runs an MCP client's tool calls within the sessions that the operator named."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, islice

from bot.core import Core
from bot.domain import limits, notices
from bot.domain.audience import Reach
from bot.domain.conversations import Conversation
from bot.domain.errors import InputError, StaleError
from bot.domain.links import permalink
from bot.domain.messages import Author
from bot.domain.places import Place
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.sources import Sources
from bot.memory.tools.arguments import tool_name
from bot.memory.tools.results import LEAST_TOKENS
from bot.memory.tools.toolbox import Toolbox
from bot.turn.catch_up import point_taker
from bot.turn.question import unstored

_ATTEMPTS = 3
_NUMBERS_KEPT = 2_000  # `read` can still be given this many of the newest numbers.
_EMBEDDER_SECONDS = 10


class SessionTools:
    """Serves one client's calls. Results are numbered on from call to call, as within a turn."""

    def __init__(self, core: Core, places: Sequence[Place]) -> None:
        self._core, self._places, self._lock = core, places, asyncio.Lock()
        self._sources: Sources | None = None

    async def call(self, name: str, arguments: Mapping[str, object]) -> str:
        if tool_name(name) == "search" and self._core.embedder:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._core.embedder.load(), _EMBEDDER_SECONDS)
        async with self._lock:
            for _ in range(_ATTEMPTS):
                with suppress(StaleError):
                    return await self._attempt(name, arguments)
        raise InputError(notices.KEPT_CHANGING)

    async def _attempt(self, name: str, arguments: Mapping[str, object]) -> str:
        core, readers = self._core, await self._readers()
        states = [await core.store.turns.session_state(place) for place in self._places]
        policy = core.policy(states[0].place, states[0].settings)
        readers = [replace(reader, timezone=policy.timezone) for reader in readers]
        numbered = self._sources.numbered if self._sources else {}
        kept = dict(islice(numbered.items(), max(len(numbered) - _NUMBERS_KEPT, 0), None))
        sources = Sources(await unstored(core, readers[0].place, Author("", ""), ""), numbered=kept)
        seconds = limits.LOOKUP_SECONDS / len(readers)
        takers = {one.place.server: replace(point_taker(core, one, "mcp", ""), seconds=seconds) for one in states}
        tokens = max(policy.tokens, LEAST_TOKENS)
        has_links = any(reader.reach.documents for reader in readers) or not all(one.kind.local for one in self._places)
        share = max(tokens * 2 // 3, LEAST_TOKENS) if has_links else tokens
        text = await Toolbox(readers, sources, takers, core.config.rules).call(name, arguments, share)
        if not await core.store.history.all_visible(sources.ids):
            raise StaleError
        for reader in readers:
            if not reader.reach.ignored.issuperset(await core.store.ignored.of_server(reader.reach.server)):
                raise StaleError
        self._sources = sources
        # No bot turns the numbers into links afterwards, so they follow, as far as there is room.
        links = {number: _link(one) for number, one in sources.numbered.items() if one is not numbered.get(number)}
        lines = [text, f"Times are in {policy.timezone}."]
        lines += [f"[{number}]: {link}" for number, link in links.items() if link]
        sizes = accumulate(core.count(line) + 1 for line in lines)
        return "\n".join(line for line, size in zip(lines, sizes, strict=True) if line is text or size <= tokens)

    async def _readers(self) -> list[Reader]:
        """Opens a reader for each server's whole channels, and for each thread that is named without its channel."""
        core, found = self._core, dict[tuple[str, str], Reader]()
        removed = await core.store.servers.removed_by(float("inf"))
        states = [await core.store.turns.session_state(place) for place in self._places if place.server not in removed]
        whole = {state.place.session for state in states if state.place.pool == state.place.session}
        for state in states:
            place = state.place
            if place.pool in whole and place.pool != place.session:
                continue
            reader = await open_reader(core, state, core.policy(place, state.settings), wide=False)
            key = place.server, "" if place.pool in whole else place.session
            empty = Reach(place.server, (), key[1], ignored=reader.reach.ignored, staff=reader.reach.staff)
            reach = found[key].reach if key in found else empty
            if place.pool in reader.reach.pools:
                pools = tuple(dict.fromkeys([*reach.pools, place.pool]))
                names = {**reach.names, place.channel: channel_name(place), place.pool: channel_name(place)}
                # The reader stands in none of the channels, so that every heading names its channel.
                nowhere = place if place.is_own_server else Place(f"{place.server}:mcp")
                known = [one for one in reader.reach.knowledge if Place(one).owner in (place.server, place.pool)]
                reach = replace(reach, pools=pools, names=names, knowledge=tuple({*reach.knowledge, *known}))
                found[key] = replace(reader, place=nowhere, reach=reach)
        if not found:
            raise InputError(
                "these sessions are hidden until the bot is back in them, and has checked them for deletes"
            )
        return list(found.values())


def _link(source: Conversation) -> str | None:
    place = Place(source.best.session)
    return source.link() if place.is_knowledge else permalink(place, source.best.external_id)


def channel_name(place: Place) -> str:
    """The database holds no channels' names."""
    return place.channel.rpartition(":")[2]
