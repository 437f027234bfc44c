"""Fits what a tool has found into its tokens, writes it out, and adds it to the sources."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from bot.concurrency.threads import off_loop
from bot.domain.audience import Filter
from bot.domain.conversations import Label, conversations, is_official
from bot.domain.messages import Count, Message
from bot.domain.places import Place
from bot.domain.transcript import clipped
from bot.memory.api import Reader
from bot.memory.catch_up.not_held import not_held
from bot.memory.official import corrected
from bot.memory.prompt.budget import shortened
from bot.memory.prompt.recalled import fill
from bot.memory.sources import Sources
from bot.memory.tools.search import distinct
from bot.settings.policy import Rules

LEAST_TOKENS = 100  # In fewer tokens, a result could say nothing.
FIRST_LINE = 50  # tokens
GAP_TOKENS = 100  # So many tokens may say what a result lacks.


@dataclass(frozen=True, slots=True)
class Results:
    readers: Sequence[Reader]
    sources: Sources
    rules: Rules
    count: Count

    async def gaps(self, reader: Reader, only: Filter) -> list[str]:
        """Says what the bot lacks, or a model would take what it holds for all that was said."""
        if reader.reach.only_author:
            return ["I may read only the asker's own exchanges here."]
        only = only if only.since > -math.inf else Filter(since=math.inf)  # No start can be missing.
        return await not_held(reader.store, self.rules, reader.place, reader.reach, only)

    async def gaps_line(self, only: Filter, tokens: int) -> str:
        gaps = "".join([f" {gap}" for reader in self.readers for gap in await self.gaps(reader, only)])
        return clipped(gaps, min(GAP_TOKENS, max(tokens - LEAST_TOKENS, 0) // 2), self.count)

    async def labels(self, messages: Sequence[Message]) -> dict[str, Label]:
        labels: dict[str, Label] = {}
        for reader in self.readers:
            found = await reader.labels(messages)
            labels |= {session: label for session, label in found.items() if reader.reaches(label.place)}
        return labels

    async def vouched(self, messages: Sequence[Message]) -> list[Message]:
        marked: dict[int, Message] = {}
        for reader in {reader.reach.server: reader for reader in self.readers}.values():
            own = [one for one in messages if Place(one.session).server == reader.reach.server]
            marked |= {one.id: one for one in await reader.vouched(own)}
        return [marked.get(one.id, one) for one in messages]

    async def fitting(self, messages: Sequence[Message], labels: Mapping[str, Label], tokens: int) -> list[Message]:
        size = 4 * min(tokens, sum(message.tokens for message in messages))
        timezone, first = self.readers[0].timezone, self.sources.next_number
        return [*(await off_loop(size, fill, messages, labels, tokens, timezone, cache(self.count), first)).messages]

    async def first_that_fit(
        self, messages: Sequence[Message], tokens: int, longest: int
    ) -> tuple[list[Message], dict[str, Label]]:
        """No message is skipped, so that nothing is missing from the middle. A long one loses its own middle."""
        messages, left = distinct(messages), tokens
        messages = [one for one in messages if (left := left - min(one.tokens, longest)) >= 0]
        for reader in self.readers:
            messages = await corrected(reader, messages)
        messages = await self.vouched(sorted(messages, key=lambda one: not is_official(one)))
        size = sum(len(one.text) for one in messages if one.tokens > longest)
        short = await off_loop(size, lambda: [shortened(one, longest, self.count) or one for one in messages])
        labels = await self.labels(short)
        fitting = set(await self.fitting(short, labels, tokens - FIRST_LINE))
        return list(takewhile(fitting.__contains__, short)), labels

    def shown(
        self, first_line: str, best_first: Sequence[Message], labels: Mapping[str, Label], *, ranked: bool = False
    ) -> str:
        """Conversations are listed oldest first or, if `ranked`, in the order of their best messages.

        A search's matches get new numbers, whose links lead to them. What is read again keeps its number.
        """
        timezone = self.readers[0].timezone
        found = conversations(best_first, labels, timezone)
        if ranked:
            rank = {message.id: at for at, message in enumerate(best_first)}
            found.sort(key=lambda one: (one.citable, min(rank[message.id] for message in one.messages)))
        lines = [first_line]
        for one in found:
            known = None if ranked else self.sources.number_of(one, best_first[0])
            lines.append(one.text(self.sources.add_conversation(one, known), timezone))
        return "\n".join(lines)
