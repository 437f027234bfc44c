"""`search`, with its filters, and `ask`."""

import re
from dataclasses import replace

from bot.commands.invocation import Invocation
from bot.domain import limits, notices
from bot.domain.audience import Filter
from bot.domain.commands import Answer
from bot.domain.errors import InputError
from bot.domain.text.strings import plain
from bot.memory.api import Match, Reader
from bot.memory.periods import moment
from bot.memory.pointers import named_channels
from bot.turn.question import unstored
from bot.turn.run import answer_privately

_MATCHES = 10
_FILTER = re.compile(r'(?<!\S)(from|in|since|until): ?(?:["“]([^"”\n]{1,100})["”]|(\S+))', re.IGNORECASE)


async def search(use: Invocation) -> Answer:
    reader, only = await use.reader(named=True), Filter()
    names, channels = reader.reach.names, list[str]()
    for name, quoted, word in _FILTER.findall(use.text("text"))[:20]:
        if name.lower() == "in":
            channels.append(_channel(reader, quoted or word))
        else:
            only = await _filtered(use, only, name.lower(), quoted or word)
    if channels:
        pools = tuple(
            pool
            for pool in reader.reach.pools
            if pool in channels or (pool == use.place.pool and use.place.channel in channels)
        )
        reader = replace(reader, reach=replace(reader.reach, pools=pools))
    question = await unstored(use.core, use.place, use.call.caller, _FILTER.sub("", use.text("text")).strip())
    if not (matches := await reader.search(question, _MATCHES, only)):
        return Answer("I remember nothing like that which this place may recall.")
    lines = [line for match in matches for line in _lines(use, match, names.get(match.place.channel))]
    return Answer("\n".join(["Best matches:" if question.text else "The newest:", *lines]))


def _channel(reader: Reader, name: str) -> str:
    """One that is out of reach looks the same as one that does not exist."""
    if not (found := named_channels(f"#{name.lstrip('#')}", reader.reach.names)):
        raise InputError(f"this place may recall no channel named #{plain(name.lstrip('#')[:100])}")
    return found[0]


async def _filtered(use: Invocation, only: Filter, name: str, value: str) -> Filter:
    if name == "from":
        named = await use.core.store.members.named(use.place.server, value.removeprefix("@"))
        ids = {use.call.caller.id} if value.lower() == "me" else named
        return replace(only, author_ids=frozenset(ids) | (only.author_ids or frozenset()))
    time = moment(name, value, use.core.clock(), use.policy.timezone, end=name == "until")
    return replace(only, since=time) if name == "since" else replace(only, until=time)


def _lines(use: Invocation, match: Match, channel: str | None) -> list[str]:
    where = f"#{plain(channel)}, " if channel else ""
    kind = "a note by " if match.message.role == "note" else ""
    answer = [f"  - {use.cite(match.answer.message, match.answer.place)}"] if match.answer else []
    return [f"- {where}{kind}{use.cite(match.message, match.place)}", *answer]


async def ask(use: Invocation) -> Answer:
    core, policy, text = use.core, use.policy, use.text("text")
    if not policy.respond:
        raise InputError("respond is off here; ask in another channel")
    if len(text) > limits.MESSAGE_CHARACTERS:
        return Answer(notices.TOO_LARGE)
    rate = policy.member_rate
    if rate and await core.store.members.throttle(use.place.server, use.call.caller.id, rate, core.clock()):
        return Answer(notices.too_fast(rate))
    assert use.shared  # the service always gives it
    return Answer(await answer_privately(use.shared, use.state, use.call.caller, text))
