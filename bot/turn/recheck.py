"""The one check that every kind of turn passes just before it posts: settings and permissions may have changed."""

import time
from collections.abc import Awaitable, Callable, Mapping

from bot.domain.audience import Reach
from bot.domain.errors import StaleError
from bot.domain.messages import Message
from bot.domain.places import KNOWLEDGE
from bot.domain.ports import CostlyAudiences
from bot.domain.turns import SessionState
from bot.forgetting.retention import expire_in
from bot.memory.api import Reader
from bot.memory.sources import Sources
from bot.turn.context import OpenTurn
from bot.turn.kinds import NothingToSayError

_ALWAYS_HERE = ("note", "quoted")  # These belong to the place or to the question, whatever the reach.
_PERMISSION_SECONDS = 10  # A reading looks at permissions this seldom, as Slack limits channel lists.


async def recheck(turn: OpenTurn, sources: Sources) -> None:
    """Raises StaleError if a source may no longer be shown here, and NothingToSayError if no post is wanted."""
    state, platform = await _wanted_state(turn), turn.core.platforms[turn.place.platform].reader
    same_settings = (state.settings, state.unchecked) == (turn.state.settings, turn.state.unchecked)
    if same_settings and isinstance(platform, CostlyAudiences) and platform.audiences_hold(turn.state.read_at):
        await expire_in(turn.core, state)
    else:
        reader = await _reader_of(turn, state, _used(sources), sources.summarised)
        notes = [one.quoted for one in sources.shown if one.quoted and one.quoted.role == "note"]
        if not same_settings and len(await reader.allowed(notes)) < len(notes):
            raise StaleError


async def reopen_reader(turn: OpenTurn, sources: Sources) -> Reader:
    """Rechecks a turn that goes on to read more."""
    return await _reader_of(turn, await _wanted_state(turn), _used(sources), sources.summarised, reads_on=True)


async def recheck_stored(turn: OpenTurn, reply: Message) -> None:
    """Rechecks a reply that waited behind other turns, or that an earlier process wrote."""
    store = turn.core.store
    used, summarised = await store.sessions.drawn_on(reply.id, _ALWAYS_HERE)
    reader = await _reader_of(turn, await _wanted_state(turn), used, summarised)
    if await reader.doubted([*used]) or not await store.history.all_visible([reply.id]):
        raise StaleError
    if reader.reach.ignored and await store.ignored.is_repeated_by(reply, reader.reach):
        raise StaleError


def watching(turn: OpenTurn, reach: Reach) -> Callable[[], Awaitable[None]]:
    """Returns the recheck for a long reading. Its sources are not known yet, so all of its reach must still hold."""
    looked, setting = time.monotonic(), turn.policy.reach

    async def check() -> None:
        nonlocal looked, setting
        state = await _wanted_state(turn, reach.ignored)
        policy = turn.core.policy(turn.place, state.settings)
        if policy.reach != setting or time.monotonic() - looked > _PERMISSION_SECONDS:
            looked, setting = time.monotonic(), policy.reach
            now = (await turn.reader(state, policy)).reach
            narrower = now.only_session not in ("", reach.only_session) or now.only_author != reach.only_author
            if narrower or not set(reach.pools) <= set(now.pools):
                raise StaleError

    return check


def _used(sources: Sources) -> dict[int, str]:
    return {one.id: one.session for one in sources.shown if one.kind not in _ALWAYS_HERE}


async def _wanted_state(turn: OpenTurn, ignored: frozenset[str] | None = None) -> SessionState:
    """`ignored` are those whom the turn has left out, if it has read since it began."""
    state = await turn.core.store.turns.session_state(turn.place)
    policy = turn.core.policy(turn.place, state.settings)
    if not (policy.respond and await turn.origin.is_wanted(turn, policy)):
        raise NothingToSayError
    if state.ignored - (turn.state.ignored if ignored is None else ignored) - {turn.asker}:
        raise StaleError  # Their words may be in a summary or a point too.
    return state


async def _reader_of(
    turn: OpenTurn, state: SessionState, used: Mapping[int, str], summarised: bool, reads_on: bool = False
) -> Reader:
    """`used` gives the session of each source. The platform is asked only about their channels."""
    core, place, sessions = turn.core, turn.place, {*used.values()}
    policy = core.policy(place, state.settings)
    found = {place.session: place} if sessions <= {place.session} else await core.store.history.places([*sessions])
    places = [found[session] for session in sessions if session in found]
    among = None if reads_on else {one.channel for one in places if not one.is_knowledge}
    reader = await turn.reader(state, policy, named=reads_on, among=among)
    author, talk = reader.reach.only_author, [number for number, session in used.items() if KNOWLEDGE not in session]
    if not all(map(reader.reaches, places)) or (
        author and (summarised or len(await core.store.history.own(talk, author)) < len(talk))
    ):
        raise StaleError
    return reader
