"""Tells the operator whether `reach` lets other channels recall what was imported."""

from collections import defaultdict
from collections.abc import Iterable

from bot.core import Core
from bot.domain.commands import to_paste
from bot.domain.places import Place
from bot.domain.text.strings import counted

_NAMED = 3  # servers or channels in one sentence
_ONLY = {"session": "its own channel or thread", "channel": "its own channel and that channel's threads"}


async def reach_remarks(core: Core, places: Iterable[Place]) -> list[str]:
    """What counts is the `reach` of the channel that asks. DMs and private threads feed no other in any case."""
    servers = {place.server: place for place in places if not (place.private or place.is_dm)}
    by_reach: dict[tuple[str, bool], list[str]] = defaultdict(list)
    wider, narrower = list[str](), list[str]()
    for server, place in sorted(servers.items()):
        reach = core.config.rules.policy(place, (await core.store.settings.at(place)).server).reach
        by_reach[reach, place.kind.local].append(server)
        for channel, own in sorted((await core.store.settings.values(server, "reach")).items()):
            if channel and (own == "server") != (reach == "server"):
                (wider if own == "server" else narrower).append(channel)
    remarks = [_remark(reach, names, local) for (reach, local), names in by_reach.items()]
    if wider:
        remarks.append(f"It can already be recalled in {_listed(wider)}, where the channel's own `reach` is `server`.")
    if narrower:
        unset = to_paste(Place(narrower[0]), "/memory unset setting:reach scope:channel")
        remarks.append(
            f"The channel's own `reach` keeps other channels' messages out of {_listed(narrower)}. "
            f"To change that, an admin writes {unset} there."
        )
    return remarks


def _remark(reach: str, servers: list[str], local: bool) -> str:
    start = f"`reach` is `{reach}` in {_listed(servers)}, so what was imported"
    if reach == "server":
        return f"{start} can be recalled in other channels too, if all their readers can read it."
    who = (
        "write `/memory set reach server` in a `backscroll chat`"
        if local
        else "an admin writes `/memory set reach server`"
    )
    return f"{start} is recalled only in {_ONLY[reach]}. To let other channels recall it, {who} there."


def _listed(names: list[str]) -> str:
    more = f" and {counted(len(names) - _NAMED, 'other')}" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
