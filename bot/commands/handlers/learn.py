"""`learn`, and what `show` says of it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.commands.handlers.settings import apply
from bot.commands.invocation import Invocation, preview
from bot.commands.spec import GO_AHEAD, Command, Option
from bot.domain import notices
from bot.domain.backfills import Backfill
from bot.domain.commands import Answer, Rank
from bot.domain.errors import InputError, PlatformError
from bot.domain.ports import Channel, PastReader, Workspace
from bot.domain.text.strings import counted, plain
from bot.domain.transcript import day
from bot.memory import periods

_HEAD_START = 7 * 86_400  # The channel where `learn` was run is read first, since it will be tried there.
_LISTING_SECONDS = 30
_NAMED = 60  # channels in one sentence
_EFFECTS = {
    "listen": "I store every message {where} from then on",
    "reach": "An answer may draw on another channel, if all who read the answer can read that channel",
}
_OPTIONS = (
    Option("since", "How far back, such as 90d or after Monday (default: all)", required=False),
    Option("scope", "This channel (default), or the server", required=False, choices=("channel", "server")),
    GO_AHEAD,
)


@dataclass(frozen=True, slots=True)
class Listing:
    reader: PastReader
    channels: list[Channel]
    readable: set[str]  # The caller can read these channels.

    def names(self, channels: Sequence[Channel]) -> str:
        """Channels that the caller cannot read are only counted."""
        shown = [f"#{plain(channel.name)}" for channel in channels if channel.place.session in self.readable]
        more, hidden = len(shown) - _NAMED, len(channels) - len(shown)
        rest = [f"{more:,} more"] * (more > 0) + [f"{counted(hidden, 'channel')} that you cannot read"] * (hidden > 0)
        return ", ".join([*shown[:_NAMED], *rest])


async def list_channels(use: Invocation) -> Listing:
    platform, server = use.core.platforms.get(use.place.platform), use.place.server
    if use.place.is_dm or not platform or not isinstance(reader := platform.reader, PastReader):
        where = "run it in a server's channel" if use.place.is_dm else "`backscroll import` loads a history from a file"
        raise InputError(f"there is no past that I can learn here; {where}")
    try:
        async with asyncio.timeout(_LISTING_SECONDS):
            return Listing(reader, await reader.channels(server), await reader.readable_by(server, use.call.caller.id))
    except (PlatformError, TimeoutError) as error:
        raise InputError(f"I could not list the channels ({str(error) or 'it took too long'}); try again") from None


def _choice(use: Invocation) -> tuple[str, str]:
    return "listen", "" if use.text("scope") == "server" else use.place.channel


@Command("learn", "Have me read past messages, and all new ones", _OPTIONS, rank=Rank.ADMIN, chooses=_choice)
async def learn(use: Invocation) -> Answer:
    """It first shows what it would read and change. `/memory learn 90d server` reads 90 days of every channel.

    It costs no chat tokens, and members are told. `/memory help listen` says what it turns on.
    """
    core, here, scope = use.core, use.place.channel, use.text("scope", "channel")
    typed = " ".join(use.text("since").split()) or "all"
    since = 0 if typed.lower() == "all" else periods.start(typed, core.clock(), use.policy.timezone)
    listing = await list_channels(use)
    if cause := listing.reader.cannot_read_text():
        raise InputError(cause.rstrip("."))
    if not (channels := [one for one in listing.channels if scope == "server" or one.place.session == here]):
        raise InputError("I cannot see this as a channel; invite me to it first. A group DM cannot be learned")
    chosen, left_out = await _choose(use, channels, scope)
    skipped = [f"- I leave out {listing.names(group)}: {cause.rstrip('.')}." for cause, group in left_out.items()]
    if not chosen:
        return Answer("\n".join(["There is nothing that I can read. Nothing was changed.", *skipped]))

    period = f"since {day(since, use.policy.timezone)}" if since else "from the start"
    period += ", as far as `retention` allows" if use.policy.retention else ""
    what = f"{counted(len(chosen), 'channel')} {period}, threads included: {listing.names(chosen)}."
    changes = _changes(use, scope)
    where = "on this server" if scope == "server" else "in this channel and its threads"
    details = [f"- {_EFFECTS[name].format(where=where)} (`{name} {value}`)." for name, value in changes.items()]
    if joining := [channel for channel in chosen if channel.must_join]:
        details.append(f"- I join {listing.names(joining)}.")
    details += [*skipped, "- I skip DMs, members who opted out, and what was wiped or erased."]
    if use.confirmed:
        await _start(use, listing.reader, chosen, changes, scope, since)
    likeliest = [one.place for one in sorted(chosen, key=lambda one: (one.place.session != here, one.must_join))]
    if isinstance(listing.reader, Workspace) and (hidden := await listing.reader.hidden_past(likeliest, since)):
        details.append(f"- {hidden}.")
    if not use.confirmed:
        lines = [f"This would read {what}", *details, "It calls no chat model. I would announce it in this channel."]
        return preview("\n".join(lines), "Learn", f"learn {typed} {scope} confirm", "primary")
    last = "The newest comes first. `/memory show` gives the progress, and I will say here when I have finished."
    announcement = notices.learning(whole_server=scope == "server")
    return Answer("\n".join([f"I am reading {what}", *details, last]), announcement=announcement)


async def _choose(
    use: Invocation, channels: Sequence[Channel], scope: str
) -> tuple[list[Channel], dict[str, list[Channel]]]:
    """Returns the channels to read, and the others by the reason for leaving them out."""
    chosen, left_out = [], defaultdict(list)
    for channel in channels:
        settings = await use.core.store.settings.at(channel.place)
        policy = use.core.policy(channel.place, settings)
        if not policy.respond:
            left_out["`respond` is off; `/memory set respond on channel` there turns it on"].append(channel)
        elif scope == "server" and "listen" in dict(settings.channel) and policy.listen != "all":
            left_out["`listen` is set to addressed; `/memory learn` there changes that"].append(channel)
        elif channel.problem:
            left_out[channel.problem].append(channel)
        else:
            chosen.append(channel)
    return chosen, left_out


def _changes(use: Invocation, scope: str) -> dict[str, str]:
    if scope == "channel":
        return {"listen": "all"} if use.policy.listen != "all" else {}
    policy = use.core.config.rules.policy(use.place, use.state.settings.server)
    return {name: value for name, value in (("listen", "all"), ("reach", "server")) if policy.spell(name) != value}


async def _start(
    use: Invocation, reader: PastReader, chosen: Sequence[Channel], changes: dict[str, str], scope: str, since: float
) -> None:
    core, server, here = use.core, use.place.server, use.place.channel
    channel = here if scope == "channel" else ""
    for one in chosen:
        if one.must_join and one.place.session == here:  # The announcement can be posted only after joining.
            try:
                await reader.join(one.place)
            except PlatformError as error:
                raise InputError(f"I could not join this channel: {str(error).rstrip('.')}") from None
    for name, value in changes.items():
        await apply(use, name, channel, value)
    now = core.clock()
    backfills = [Backfill(server, use.place, "notice", now, since)]
    for one in chosen:
        head_start = _HEAD_START if one.place.session == here else 0
        joins = one.must_join and one.place.session != here
        backfill = Backfill(server, one.place, "learn", now, since, must_join=joins, head_start=head_start)
        backfills.append(replace(backfill, priority=now + head_start))
    await core.store.sessions.require_listen_notice(server, channel)
    await core.store.backfills.learn(server, backfills, use.audit_entry(f"learn {scope}", channel or server))
    await core.store.sessions.mark_listen_notice(use.place)
    core.work_due.set()


async def progress(use: Invocation) -> list[str]:
    """Returns lines for `show`, if the server has used `learn`."""
    store, server = use.core.store, use.place.server
    if use.place.is_dm or not await store.backfills.learned(server):
        return []
    places = await store.backfills.progress(server)
    waiting = sum(number for _, problem, number in places if not problem)
    state = f"I am still reading: {counted(waiting, 'channel or thread', 'channels and threads')} to go, so far."
    lines = ["**Reading the past**", state if waiting else "I am not reading now."]
    try:
        listing = await list_channels(use)
    except InputError as error:
        return [*lines, f"{error}."]
    channels = [channel for channel in listing.channels if channel.place.session in listing.readable]
    held = await store.history.held_by_pool([channel.place.session for channel in channels])
    for channel in channels:
        number, oldest = held.get(channel.place.session, (0, 0))
        parts = [f"{counted(number, 'message')} since {day(oldest, use.policy.timezone)}"] if number else []
        for problem in (problem for session, problem, _ in places if session == channel.place.session):
            parts.append(
                f"not read to the end ({problem.rstrip('.')}); run `learn` again" if problem else "still reading"
            )
        if parts:
            lines.append(f"- #{plain(channel.name)}: {'; '.join(parts)}")
    return lines
