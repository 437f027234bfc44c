"""Erases what is past its retention: before any prompt could read it, and in a sweep for quiet places."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from bot.core import Core
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.domain.turns import SessionState
from bot.forgetting.erase import erase

_STEP = 80_000  # One step erases so many tokens, which are about 2,000 ordinary messages.
_MOST_STEPS = 100  # Each step looks at all later replies, so past this many the steps grow instead.


def expiring(core: Core, server: str, pools: Mapping[str, str], chosen: Mapping[str, str]) -> list[Selection]:
    """`pools` gives each pool's channel, and `chosen` the stored retentions by channel."""
    by_scope, by_retention = defaultdict(list), defaultdict[float, list[str]](list)
    for pool, channel in pools.items():  # Most channels have the server's setting, which is then worked out once.
        by_scope[channel if channel in chosen else ""].append(pool)
    for own, group in by_scope.items():
        stored = tuple(("retention", chosen[scope]) for scope in ("", own) if scope in chosen)
        if retention := core.config.rules.policy(Place(pools[group[0]]), stored).retention:
            by_retention[retention] += group
    now = core.clock()
    return [
        Selection(server, pools=tuple(group), before=now - seconds, digests=digests)
        for seconds, group in by_retention.items()
        for digests in (False, True)
    ]


async def _expire(core: Core, server: str, pools: Mapping[str, str]) -> bool:
    """One caller on a server erases at a time, so the others find the work done and do not plan it again."""
    if server not in core.heavy.expiring and not await _expired(core, server, pools):
        return False
    async with core.heavy.expiry(server):
        for selection in await _expired(core, server, pools):
            await _erase_in_steps(core, selection)
    return True


async def _expired(core: Core, server: str, pools: Mapping[str, str]) -> list[Selection]:
    selections = expiring(core, server, pools, await core.store.settings.values(server, "retention"))
    return [selection for selection in selections if await core.store.eraser.count(selection)]


async def _erase_in_steps(core: Core, selection: Selection) -> None:
    """The oldest go first, as if time passed, so memory holds only one step's texts and others get their turn."""
    assert selection.before is not None
    # A little more goes, or a busy session would have its summary rebuilt at every turn.
    end = selection.before + min((core.clock() - selection.before) / 100, 3600)
    steps = [] if selection.digests else await core.store.history.steps(selection.pools, end, _STEP)
    for before in [*steps[:: len(steps) // _MOST_STEPS + 1][1:], end]:
        async with core.heavy.step(selection.server):
            await erase(core, replace(selection, before=before), thorough=False)
        if before < end:
            await core.requests.give_way()


async def expire_in(core: Core, state: SessionState) -> bool:
    """Returns whether anything was erased. It costs nothing on a server that keeps all for ever."""
    if not state.settings.expires and core.config.rules.base["retention"] is None:
        return False
    # Any channel may have fed a reply here, while the reach was wider.
    place = state.place
    channels = {channel: channel for channel in await core.store.sessions.channels(place.server)}
    return await _expire(core, place.server, channels | {place.pool: place.channel})


async def expire_server(core: Core, server: str) -> None:
    await _expire(core, server, await core.store.history.pools(server))


async def expire_everywhere(core: Core) -> None:
    if core.config.rules.base["retention"] is None:
        servers = await core.store.settings.servers_with("retention")
    else:
        servers = await core.store.servers.all()
    for server in servers:
        await expire_server(core, server)
