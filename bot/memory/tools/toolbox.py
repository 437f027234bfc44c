"""Runs the tools. What they show joins the sources, and what is new is numbered after those that are there."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile, zip_longest
from operator import attrgetter

from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.audience import ANY, Filter
from bot.domain.conversations import GAP, Conversation, Label, conversations, is_document, is_official
from bot.domain.errors import BudgetError, InputError, ModelError
from bot.domain.messages import Message
from bot.domain.official_answers import ANSWER
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.text.strings import counted
from bot.domain.text.terms import terms
from bot.domain.transcript import clipped, day, identity, minute
from bot.memory import pages, pointers
from bot.memory.api import Reader
from bot.memory.catch_up.not_held import not_held
from bot.memory.catch_up.points import PointTaker
from bot.memory.catch_up.read import read_period
from bot.memory.periods import bounds
from bot.memory.prompt.budget import fill, shortened
from bot.memory.prompt.excerpts import longest_quote
from bot.memory.sources import Sources
from bot.memory.tools.arguments import read_call
from bot.memory.tools.search import distinct, read_order, search
from bot.settings.policy import Rules

LEAST_TOKENS = 100  # In fewer tokens, a result could say nothing.
_WEEK = 7 * 86_400
_FIRST_LINE = 50  # tokens
_GAPS = 100  # So many tokens may say what a result lacks.
_SHORT_MESSAGE = 4  # tokens
_SHORTEST_PIECE = 10  # tokens
_FROM_PART = re.compile(r"(?P<name>\S+?),? (?:from part|from|part) (?P<part>[0-9]{1,6})", re.IGNORECASE)
_LISTED = 10  # An error lists so many channels.
_IN_ORDER = attrgetter("position", "id")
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

    async def call(self, name: str, given: str | Mapping[str, object], tokens: int) -> str:
        """The result fits `tokens`. Raises InputError with one line for the caller, or StaleError."""
        name, arguments, has_unknown = read_call(name, given)
        warning = _UNKNOWN_ARGUMENTS * has_unknown  # Or a misnamed filter would seem to have been applied.
        return warning + await self._run(name, arguments, tokens - self.taker.count(warning))

    async def _run(self, name: str, arguments: Mapping[str, str], tokens: int) -> str:
        if source := arguments.get("source"):
            return await self._read_source(source, tokens)
        box, only = self._within(arguments.get("channel")), self._period(arguments)
        if name == "search":
            only, order = await self._by(arguments.get("author"), only), read_order(arguments.get("order", "best"))
            return await box._search(arguments["query"], only, order, tokens)
        if name == "catch_up":
            return await box._catch_up(only, tokens)
        if "channel" not in arguments:
            raise InputError("read needs a source or a channel")
        return await box._read(only, tokens)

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
        gaps = await self._gaps_line(only, tokens)
        room = tokens - _FIRST_LINE - self.taker.count(gaps)
        found = await search(self.readers, self.sources, query, only, order, room, self.taker.count)
        matches, holding, exact_pages, repeats, cut, shown_end = found
        labels = await self._labels(matches)
        chosen = await self._fitting(matches, labels, room)
        if (marked := await self._vouched(chosen)) != chosen:
            chosen = await self._fitting(marked, labels, room)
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
        return self._shown(f"{first}{gaps} {advice}", chosen, labels, ranked=True)

    async def _read(self, only: Filter, tokens: int) -> str:
        """Reads from the period's start if it has one, or else the newest messages."""
        tokens -= self.taker.count(gaps := await self._gaps_line(only, tokens))
        forward, limit = only.since > -math.inf, tokens // _SHORT_MESSAGE
        found = [await reader.read(only, limit, from_start=forward) for reader in self.readers]
        messages = sorted((one for part, _ in found for one in part), key=_IN_ORDER, reverse=not forward)
        chosen, labels = await self._first_that_fit(messages, tokens, longest_quote(tokens - _FIRST_LINE))
        talk = _talk(chosen)
        left_out = sum(total - len(part) for part, total in found) + len(distinct(messages)) - len(talk)
        first = f"{counted(len(talk), 'message')}; {left_out:,} left out."
        if talk and left_out:
            edge = minute(talk[-1].position, self.readers[0].timezone)
            first = f"{first[:-1]}, {'from' if forward else 'up to'} {edge}."
        return self._shown(first + gaps, chosen, labels)

    async def _read_source(self, source: str, tokens: int) -> str:
        """Reads a whole thread, or else what was said around the same time. What is nearest is kept."""
        if page := await self._read_page(source, tokens):
            return page
        reader, sessions, anchor = await self._located(source)
        only = ANY
        if anchor is None:
            readers = [replace(reader, reach=replace(reader.reach, only_session=sessions[0]))]
            return await replace(self, readers=readers)._read(only, tokens)
        if is_official(anchor):
            chosen, labels = await self._first_that_fit([anchor], tokens, (tokens - _FIRST_LINE) * 2 // 3)
            return self._shown("An official answer has no conversation around it.", chosen, labels)
        places = await reader.store.history.places([anchor.session])
        homes = await reader.store.history.places(places[anchor.session].homes(anchor.external_id))
        thread = next((place for place in homes.values() if place.parent and reader.reaches(place)), None)
        if not thread:
            only = Filter(since=anchor.position - GAP, until=anchor.position + 2 * GAP)
        there = replace(reader, reach=replace(reader.reach, only_session=thread.session if thread else anchor.session))
        limit = tokens // _SHORT_MESSAGE
        before, earlier = await there.read(replace(only, until=anchor.position), limit, from_start=False)
        after, later = await there.read(replace(only, since=anchor.position), limit, from_start=True)
        opening = (await reader.labels(after[-1:])).get(thread.session) if thread else None
        root = [opening.opening] if opening and opening.opening else []
        nearest = [one for level in zip_longest(after[::2], after[1::2], before) for one in level if one]
        wanted = distinct([anchor, *root, *nearest])
        chosen, labels = await self._first_that_fit(wanted, tokens, (tokens - _FIRST_LINE) * 2 // 3)
        left_out = earlier + later - len(nearest) + len(wanted) - len(talk := _talk(chosen))
        what = "of that thread" if thread else "from around that time"
        return self._shown(f"{counted(len(talk), 'message')} {what}; {left_out:,} left out.", chosen, labels)

    async def _read_page(self, source: str, tokens: int) -> str | None:
        """Returns None if the source is no page. A long one is read from the top, or from the part that is meant."""
        name, part = (asked["name"], int(asked["part"])) if (asked := _FROM_PART.fullmatch(source)) else (source, 0)
        shown = self._numbered(name)
        for reader in self.readers:
            if shown and is_document(shown.best) and reader.reaches(shown.label.place):
                return await self._parts(reader, shown.best.session, shown.best, part, tokens)
            for page in await pages.linked_pages(reader.store, reader.reach, name):
                meant = await pages.section_start(reader.store, page)
                return await self._parts(reader, page.session, meant, part, tokens)
        return None

    async def _parts(self, reader: Reader, session: str, meant: Message | None, part: int, tokens: int) -> str:
        """A part is a piece, so that its number does not depend on the room that a result has."""
        if not (ids := await pages.piece_ids(reader.store, session)) or part > len(ids):
            raise InputError(f"that page has {counted(len(ids), 'part')}" if ids else "that page has been removed")

        async def from_part(start: int) -> tuple[list[Message], dict[str, Label]]:
            pieces = await reader.messages(ids[start : start + tokens // _SHORTEST_PIECE + 1])
            return await self._first_that_fit(pieces, tokens, (tokens - _FIRST_LINE) * 2 // 3)

        chosen, labels = await from_part(start := max(part - 1, 0))
        if not part and meant and meant.id in ids and all(one.id != meant.id for one in chosen):
            at, most = ids.index(meant.id), tokens // _SHORTEST_PIECE
            around = await reader.messages(ids[max(at - most, 0) : at + most])
            chosen, labels = await from_part(
                start := ids.index(pages.first_around(around, meant, tokens - _FIRST_LINE))
            )
        read = {one.id for one in chosen if is_document(one)}
        end = max((at for at, number in enumerate(ids, 1) if number in read), default=start + 1)
        text = self._shown("", chosen, labels)
        if (start, end) == (0, len(ids)):
            return f"The whole page.{text}"
        numbers = [number for number, one in self.sources.numbered.items() if read <= {x.id for x in one.messages}]
        more = f' For more, read the source "{numbers[-1]} from {end % len(ids) + 1}".' if read and numbers else ""
        return f"Parts {start + 1} to {end} of {len(ids)}.{more}{text}"

    def _numbered(self, source: str) -> Conversation | None:
        number = source.strip("[]【】^# ")
        return self.sources.numbered.get(int(number)) if number.isdecimal() and len(number) < 10 else None

    async def _located(self, source: str) -> tuple[Reader, list[str], Message | None]:
        """Finds the message that a number or a link stands for, or the session of a link to a whole place."""
        shown = self._numbered(source)
        for reader in self.readers:
            if shown and (found := await pointers.allowed(reader.store, reader.reach, [shown.best.id])):
                return reader, [], found[0]
            linked, _ = await pointers.linked(reader.store, reader.reach, reader.place, source)
            if found := await reader.confirmed(linked):
                return reader, [], found[0]
            if sessions := await pointers.linked_sessions(reader.store, reader.reach, reader.place, source):
                return reader, sessions, None
        raise InputError("source must be a source's number, or a link to a message or a page that can be read here")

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
        room = (tokens - min(_FIRST_LINE + _GAPS, tokens // 2)) * 19 // 20  # Numbers may grow longer.
        period = await read_period(reader, only, self.takers[reader.reach.server], room)
        if period.unread > period.read:
            raise period.failure or ModelError("time ran out, though calling again goes on from there")
        until = f" until {minute(only.until, timezone)}" if only.until < self.taker.clock() else ""
        first = f"This covers the {counted(period.read, 'message')} since {minute(only.since, timezone)}{until}."
        points = period.text(self.sources.next_number)
        gaps = [*period.left_out(), *await self._gaps(reader, only)]
        period.add_to(self.sources)
        return f"{clipped(' '.join([first, *gaps]), tokens - count(points) - 1, count)}\n{points}".strip()

    async def _gaps(self, reader: Reader, only: Filter) -> list[str]:
        """Says what the bot lacks, or a model would take what it holds for all that was said."""
        if reader.reach.only_author:
            return ["I may read only the asker's own exchanges here."]
        only = only if only.since > -math.inf else Filter(since=math.inf)  # No start can be missing.
        return await not_held(reader.store, self.rules, reader.place, reader.reach, only)

    async def _gaps_line(self, only: Filter, tokens: int) -> str:
        gaps = "".join([f" {gap}" for reader in self.readers for gap in await self._gaps(reader, only)])
        return clipped(gaps, min(_GAPS, max(tokens - LEAST_TOKENS, 0) // 2), self.taker.count)

    async def _labels(self, messages: Sequence[Message]) -> dict[str, Label]:
        labels: dict[str, Label] = {}
        for reader in self.readers:
            found = await reader.labels(messages)
            labels |= {session: label for session, label in found.items() if reader.reaches(label.place)}
        return labels

    async def _vouched(self, messages: Sequence[Message]) -> list[Message]:
        marked: dict[int, Message] = {}
        for reader in {reader.reach.server: reader for reader in self.readers}.values():
            own = [one for one in messages if Place(one.session).server == reader.reach.server]
            marked |= {one.id: one for one in await reader.vouched(own)}
        return [marked.get(one.id, one) for one in messages]

    async def _fitting(self, messages: Sequence[Message], labels: Mapping[str, Label], tokens: int) -> list[Message]:
        size = 4 * min(tokens, sum(message.tokens for message in messages))
        timezone, first = self.readers[0].timezone, self.sources.next_number
        return await off_loop(size, fill, messages, labels, tokens, timezone, self.taker.count, first)

    async def _first_that_fit(
        self, messages: Sequence[Message], tokens: int, longest: int
    ) -> tuple[list[Message], dict[str, Label]]:
        """No message is skipped, so that nothing is missing from the middle. A long one loses its own middle."""
        messages, left = distinct(messages), tokens
        messages = [one for one in messages if (left := left - min(one.tokens, longest)) >= 0]
        for reader in self.readers:
            messages = await reader.corrected(messages)
        messages = await self._vouched(sorted(messages, key=lambda one: not is_official(one)))
        size = sum(len(one.text) for one in messages if one.tokens > longest)
        short = await off_loop(size, lambda: [shortened(one, longest, self.taker.count) or one for one in messages])
        labels = await self._labels(short)
        fitting = set(await self._fitting(short, labels, tokens - _FIRST_LINE))
        return list(takewhile(fitting.__contains__, short)), labels

    def _shown(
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


def _up_to_limit(number: int) -> str:
    return f"Over {limits.LOOKUP_COUNT:,}" if number > limits.LOOKUP_COUNT else f"{number:,}"


def _talk(messages: Sequence[Message]) -> list[Message]:
    return [one for one in messages if KNOWLEDGE not in one.session]
