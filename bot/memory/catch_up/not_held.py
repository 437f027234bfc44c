"""Tells a member in which channels the bot lacks messages of a period, and what would change that."""

import math

from bot.domain.audience import Filter, Reach
from bot.domain.places import Place
from bot.domain.text.strings import plain
from bot.settings.policy import Rules
from storage.store import Store

_LISTED = 8  # One line lists so many channels.


async def not_held(store: Store, rules: Rules, here: Place, reach: Reach, only: Filter) -> list[str]:
    if here.is_dm and len(reach.pools) <= 1:
        return []
    server = here.server
    channels = [pool for pool in reach.pools if reach.names.get(pool) or pool == here.channel]
    chosen, learned = await store.settings.values(server, "listen"), await store.backfills.learned(server)
    unfinished = {channel for channel, _, _ in await store.backfills.progress(server)}
    oldest = await store.history.oldest(channels)
    lacking: dict[str, list[str]] = {}
    for channel in channels:
        stored = tuple(("listen", chosen[scope]) for scope in ("", channel) if scope in chosen)
        if Place(channel).is_dm or Place(channel).kind.local:  # All that is said there is said to the bot.
            continue
        if rules.policy(Place(channel), stored).listen != "all":
            gap = "I do not store all that is said in {}. An admin can run `/memory learn` to change that."
        elif channel in unfinished:
            gap = "I have not read all of the past of {}; `/memory show` says how far `learn` has come."
        elif min(learned.get(channel, math.inf), oldest.get(channel, math.inf)) > only.since:
            gap = "I may lack the start of this period in {}. An admin can run `/memory learn` to have me read it."
        else:
            continue
        lacking.setdefault(gap, []).append(f"#{plain(name)}" if (name := reach.names.get(channel)) else "this channel")
    return [
        gap.format(", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if names[_LISTED:] else ""))
        for gap, names in lacking.items()
    ]
