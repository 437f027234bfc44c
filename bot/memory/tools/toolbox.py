"""Runs the tools. What they show joins the sources, and what is new is numbered after those that are there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.conversations import is_document, is_official
from bot.domain.errors import BudgetError, InputError, ModelError
from bot.domain.official_answers import ANSWER
from bot.domain.text.strings import counted
from bot.domain.text.terms import terms
from bot.domain.transcript import clipped, day, identity, minute
from bot.memory import pointers
from bot.memory.api import Reader
from bot.memory.catch_up.points import PointTaker
from bot.memory.catch_up.read import read_period
from bot.memory.periods import bounds
from bot.memory.sources import Sources
from bot.memory.tools.arguments import read_call
from bot.memory.tools.read import read_messages, read_source
from bot.memory.tools.results import FIRST_LINE, GAP_TOKENS, LEAST_TOKENS, Results
from bot.memory.tools.search import read_order, search
from bot.settings.policy import Rules

_WEEK = 7 * 86_400
_LISTED = 10  # An error lists so many channels.
_UNKNOWN_ARGUMENTS = "Unknown arguments were ignored.\n"


@dataclass(frozen=True, slots=True)
class Toolbox:
    readers: Sequence[Reader]  # Their reaches do not overlap.
    sources: Sources
    takers: Mapping[str, PointTaker]  # Each server has its own, as each pays for its own points.
    rules: Rules

    @property
    def taker(self) -> PointTaker:
        return self.takers[self.readers[0].reach.server]

    @property
    def _results(self) -> Results:
        return Results(self.readers, self.sources, self.rules, self.taker.count)

    async def call(self, name: str, given: str | Mapping[str, object], tokens: int) -> str:
        """The result fits `tokens`. Raises InputError with one line for the caller, or StaleError."""
        name, arguments, has_unknown = read_call(name, given)
        warning = _UNKNOWN_ARGUMENTS * has_unknown  # Or a misnamed filter would seem to have been applied.
        return warning + await self._run(name, arguments, tokens - self.taker.count(warning))

    async def _run(self, name: str, arguments: Mapping[str, str], tokens: int) -> str:
        if source := arguments.get("source"):
            return await read_source(self._results, source, tokens)
        box, only = self._within(arguments.get("channel")), self._period(arguments)
        if name == "search":
            only, order = await self._by(arguments.get("author"), only), read_order(arguments.get("order", "best"))
            return await box._search(arguments["query"], only, order, tokens)
        if name == "catch_up":
            return await box._catch_up(only, tokens)
        if "channel" not in arguments:
            raise InputError("read needs a source or a channel")
        return await read_messages(box._results, only, tokens)

    def _within(self, channel: str | None) -> "Toolbox":
        if channel is None:
            return self
        name = channel.lstrip("#")
        named = [(reader, pointers.pools_named(reader.reach, reader.place, name)) for reader in self.readers]
        if readers := [reader.in_channels(pools) for reader, pools in named if pools]:
            return replace(self, readers=readers)
        known = list(dict.fromkeys(f"#{one}" for reader in self.readers for one in reader.reach.names.values() if one))
        such_as = ", ".join(known[:_LISTED]) + " and others" * (len(known) > _LISTED)
        raise InputError(f"no such channel can be read; there is {such_as or 'only here'}")

    def _period(self, arguments: Mapping[str, str]) -> Filter:
        now, timezone = self.taker.clock(), self.readers[0].timezone
        since, until = bounds(arguments, now, timezone)
        if since > now:
            raise InputError(f"since is in the future; it is now {minute(now, timezone)}")
        return Filter(since=max(since, 0) if "since" in arguments else since, until=max(until, 0))

    async def _by(self, author: str | None, only: Filter) -> Filter:
        """An unknown name finds nothing, and is no error: the bot may know it from a channel out of reach."""
        if author is None:
            return only
        name = author.removeprefix("@")
        ids = [await reader.store.members.named(reader.reach.server, name) for reader in self.readers]
        asker = [self.sources.question.author_id] if name.lower() == "me" else []
        return replace(only, author_ids=frozenset(asker).union(*ids))

    async def _search(self, query: str, only: Filter, order: str, tokens: int) -> str:
        gaps = await self._results.gaps_line(only, tokens)
        room = tokens - FIRST_LINE - self.taker.count(gaps)
        found = await search(self.readers, self.sources, query, only, order, room, self.taker.count)
        matches, holding, exact_pages, repeats, cut, shown_end = found
        labels = await self._results.labels(matches)
        chosen = await self._results.fitting(matches, labels, room)
        if (marked := await self._results.vouched(chosen)) != chosen:
            chosen = await self._results.fitting(marked, labels, room)
        answered = {one.session for one in chosen if one.external_id == ANSWER}  # A question alone tells nothing.
        chosen = [one for one in chosen if not is_official(one) or one.session in answered]
        first = f"{_up_to_limit(len(holding))} of the messages {'holds' if len(holding) == 1 else 'hold'}"
        if only.author_ids is None and any(reader.reach.documents for reader in self.readers):
            first = (
                f"{_up_to_limit(len(holding))} of the messages and {_up_to_limit(len(exact_pages))} of the pages hold"
            )
        first += " all these words."
        talk, pieces = [one for one in chosen if not is_official(one)], {one for ids in exact_pages for one in ids}
        exact = sum(identity(one) in holding or one.id in pieces for one in talk)
        advice = f"{order.capitalize()} first{', after official answers' * (len(talk) < len(chosen))}"
        advice += ", then documentation:" if order != "best" and any(map(is_document, chosen)) else ":"
        if not terms(query):
            first = "The query has no word to count."
        elif exact < len(talk):  # Otherwise the newest loose match would pass for the newest word on the topic.
            loose = counted(len(talk) - exact, "looser one") + "; weaker ones are left out" * cut
            advice = f"{f'Here are {exact} of those, then' if exact else 'Here are only'} {loose}. {advice}"
        if not chosen:
            advice = "All matches are shown above." if repeats else "Nothing matches; try other words or fewer filters."
        elif shown_end:  # Otherwise the next one would pass for it.
            advice = f"The {order} ({day(shown_end.position, self.readers[0].timezone)}) is shown above. {advice}"
        elif repeats:
            advice = f"Matches shown above are left out. {advice}"
        return self._results.shown(f"{first}{gaps} {advice}", chosen, labels, ranked=True)

    async def _catch_up(self, only: Filter, tokens: int) -> str:
        if self.readers[0].untrusted:  # A point may mix anybody's words.
            raise InputError("catch_up is not offered for this answer; use search or read")
        if only.since == -math.inf:
            only = replace(only, since=max(min(only.until, self.taker.clock()) - _WEEK, 0))
        readers = self.readers[: max(tokens // LEAST_TOKENS, 1)]
        if len(readers) < len(self.readers):
            raise InputError("that is too many places for one result; name a channel")
        try:
            return "\n".join([await self._points(reader, only, tokens // len(readers) - 1) for reader in readers])
        except (ModelError, BudgetError) as error:
            raise InputError(f"no notes can be made: {error}; use read or search") from None

    async def _points(self, reader: Reader, only: Filter, tokens: int) -> str:
        count, timezone = self.taker.count, reader.timezone
        room = (tokens - min(FIRST_LINE + GAP_TOKENS, tokens // 2)) * 19 // 20  # Numbers may grow longer.
        period = await read_period(reader, only, self.takers[reader.reach.server], room)
        if period.unread > period.read:
            raise period.failure or ModelError("time ran out, though calling again goes on from there")
        until = f" until {minute(only.until, timezone)}" if only.until < self.taker.clock() else ""
        first = f"This covers the {counted(period.read, 'message')} since {minute(only.since, timezone)}{until}."
        points = period.text(self.sources.next_number)
        gaps = [*period.left_out(), *await self._results.gaps(reader, only)]
        period.add_to(self.sources)
        return f"{clipped(' '.join([first, *gaps]), tokens - count(points) - 1, count)}\n{points}".strip()


def _up_to_limit(number: int) -> str:
    return f"Over {limits.LOOKUP_COUNT:,}" if number > limits.LOOKUP_COUNT else f"{number:,}"
