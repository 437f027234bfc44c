"""What a strategy reads: recent messages, the summary, matches and facts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import zip_longest

from bot.domain.audience import ANY, Filter, Reach
from bot.domain.conversations import SOLUTION_MARK, Labels
from bot.domain.facts.fact import Fact
from bot.domain.links import without_links
from bot.domain.messages import Message
from bot.domain.records import Summary
from bot.domain.text.small_talk import is_pleasantry
from bot.domain.transcript import identity
from bot.memory import pointers
from bot.memory.api import Reader
from bot.memory.corrections import Overruling
from bot.memory.facts.lookup import facts_about
from bot.memory.search.dates import periods

_SHORT_MESSAGE = 10  # tokens
_MARK_TOKENS = 3  # `SOLUTION_MARK` adds so many to a line.


@dataclass(frozen=True, slots=True)
class MemorySource:
    """A strategy reads through this, and sees only what the reader may see up to the question."""

    reader: Reader
    question: Message
    charged: Callable[[Sequence[Message]], list[Message]]  # It adds what a prompt spends on the times of messages.
    rule: Overruling = field(default_factory=Overruling)
    # One prompt asks this several times.
    _is_pleasantry: Callable[[str, str], bool] = field(default_factory=lambda: cache(is_pleasantry))

    async def newest(self, tokens: int, messages: int | None = None) -> list[Message]:
        """Returns the session's last messages, oldest first: just more than `tokens` worth, if it has that many."""
        history, reach = self.reader.store.history, self.reader.reach
        if not reach.pools:
            return []
        found = await history.newest(self.question, max(tokens, 0), messages, reach.only_author, reach.ignored)
        return self.charged(await self._marked(await self.reader.confirmed(found)))

    async def _marked(self, messages: Iterable[Message]) -> list[Message]:
        """Leaves out what is overruled, and marks staff and solutions."""
        reader, kept = self.reader, await self.reader.vouched(self.rule.kept(messages))
        if not (reader.reach.has_solutions and kept):
            return kept
        solutions = await reader.store.reactions.solutions([one.id for one in kept])
        return [
            one._replace(speaker=SOLUTION_MARK + one.speaker, tokens=one.tokens + _MARK_TOKENS)
            if one.id in solutions
            else one
            for one in kept
        ]

    async def summary(self, newest: Sequence[Message]) -> Summary:
        reach = self.reader.reach
        if reach.only_author or not (reach.pools and await self.reader.has_confirmed_summary(self.question.session)):
            return Summary()
        chunks = {message.chunk for message in newest if message.chunk is not None}
        return await self.reader.store.summaries.summary(self.question.session, chunks, reach.ignored)

    def is_small_talk(self, newest: Sequence[Message]) -> bool:
        return self._is_pleasantry(self.question.text, newest[-1].text if newest else "")

    async def matches(self, tokens: int, newest: Sequence[Message], *, meaning_only: bool = False) -> list[Message]:
        """What the question points at comes first, and each kind of pointer has its share of `tokens`."""
        if self.is_small_talk(newest):
            return []
        reader, question = self.reader, self.question._replace(text=without_links(self.question.text))
        store, reach, here = reader.store, reader.reach, reader.place

        async def ranked(within: Reach) -> list[Message]:
            rank, timezone = reader.recall.rank, reader.timezone
            return await rank(question, within, newest, tokens=tokens, timezone=timezone, meaning_only=meaning_only)

        found, around = await pointers.linked(store, reach, here, self.question.text)
        found += _share(self._as_evidence(around), tokens // 3)
        found += _share(await pointers.just_above(store, reach, here, self.question), tokens // 4)
        if named := [pool for pool in pointers.named_channels(question.text, reach.names) if pool in reach.pools]:
            there = replace(reach.narrowed(named), knowledge=())
            spans = periods(question.text[:2000], question.time, reader.timezone)[0]
            only = Filter(since=spans[0][0], until=spans[0][1]) if spans else ANY
            latest = await pointers.newest(store, there, only, tokens // _SHORT_MESSAGE + 1)
            mixed = (one for pair in zip_longest(await ranked(there), latest) for one in pair if one)
            found += _share(self._as_evidence(dict.fromkeys(mixed)), tokens * 2 // 3)
        own = here.pool, here.channel
        elsewhere = [pool for pool in reach.pools if pool not in own]  # Its own notes are shown.
        notes = await reader.notes(question, reach.pools if reader.untrusted else elsewhere)  # Unasked, it must cite.
        found += _share((one for one in notes if reach.only_session in ("", one.session)), tokens // 4)
        found = await reader.confirmed([*found, *await ranked(reach)])
        return await self._marked({identity(message): message for message in found}.values())

    def _as_evidence(self, messages: Iterable[Message]) -> list[Message]:
        """Leaves out the question itself, and the bot's own words from other sessions."""
        own = (self.question.session, self.reader.place.channel)
        return [
            one for one in messages if one.id != self.question.id and (one.role != "assistant" or one.session in own)
        ]

    async def labels(self, messages: Sequence[Message]) -> Labels:
        return await self.reader.labels(messages)

    async def facts(self, newest: Sequence[Message]) -> list[Fact]:
        reader = self.reader
        return await reader.confirmed_facts(await facts_about(reader.store, reader.reach, self.question, newest))


def _share(messages: Iterable[Message], tokens: int) -> list[Message]:
    """Returns the first messages that fit. One long message does not shut out those behind it."""
    kept = list[Message]()
    for message in messages:
        if message.tokens <= tokens or not kept:
            kept.append(message)
            tokens -= min(message.tokens, tokens // 2) if message.tokens > tokens else message.tokens
    return kept
