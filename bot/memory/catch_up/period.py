"""All that was said in a period, as numbered points that fit one prompt."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import attrgetter

from bot.concurrency.tasks import all_of
from bot.concurrency.threads import off_loop
from bot.domain.conversations import Conversation, Labels
from bot.domain.errors import BudgetError, ModelError
from bot.domain.messages import Message
from bot.domain.text.strings import counted
from bot.domain.transcript import clipped, day, identity, line, minute
from bot.memory.catch_up.chunks import cut
from bot.memory.catch_up.notes import NoteTaker, Point, listed
from bot.memory.catch_up.reading import Reading, require_unerased
from storage.store import Store

_FOLDED_AT_ONCE = 12_000  # tokens of notes
_ADDED, _ADDED_TOKENS = 20, 150  # messages that concern the caller, and the most of each
_SHARE_OF_ADDED = 8  # they take at most this part of a call's room
_TOKENS_A_WORD = 3  # of a note, with its number and its share of the headings


@dataclass(frozen=True, slots=True)
class Period:
    points: Sequence[Point]  # by channel, in reading order
    messages: Sequence[Message]  # those of the period that were read
    sources: Sequence[Message]  # with those outside it that the same notes were made from
    labels: Labels
    timezone: str
    older_left_out: bool = False  # the period holds more than one request may read
    shortened: int = 0  # long messages of which only the start and the end were read
    unread: int = 0  # messages that the model failed on, or that time ran out for
    failure: ModelError | BudgetError | None = None
    dropped: int = 0  # the oldest points, which did not fit even when folded

    def conversation(self, point: Point) -> Conversation:
        """A title is shown only if the thread's first message was not read."""
        return Conversation(self.labels[point.cited[0].session], point.cited, point.cited[0])

    def heading(self, point: Point, before: Point | None) -> str:
        here = self._where(point)
        return "" if before and self._where(before) == here else here[0]

    def _where(self, point: Point) -> tuple[str, str]:
        conversation = self.conversation(point)
        label, thread = conversation.label, conversation.thread()
        if label.place.parent and point.kind == "message":
            thread = thread or ", in a thread"
        heading = f"{conversation.channel()}{day(conversation.best.position, self.timezone)}{thread}"
        return heading, label.place.session if thread else ""

    def text(self, first: int = 1, *, numbered: bool = True) -> str:
        return listed(self.points, self.heading, "[{}] " if numbered else "", first)

    def left_out(self) -> list[str]:
        """In words for members."""
        lines = []
        if self.older_left_out and self.messages:
            oldest = minute(min(message.position for message in self.messages), self.timezone)
            lines.append(f"The period holds more than I read at once, so all before {oldest} is left out.")
        if self.unread:
            cause = str(self.failure or "time ran out").rstrip(".")
            lines.append(f"I could not read {counted(self.unread, 'message')}: {cause}.")
        if self.dropped:
            lines.append(f"The oldest {counted(self.dropped, 'note')} did not fit the model.")
        if self.shortened:
            lines.append(f"Of {counted(self.shortened, 'long message')} I read only the start and the end.")
        return lines


def period_of(reading: Reading, wanted: Sequence[Message], labels: Labels, channel: str, more: bool) -> Period:
    """`wanted` is in reading order, and `channel` is the name of the one where it is read."""
    read = [message for message in wanted if message.id in reading.read]
    order = {message.id: (reading.places[message.session].channel, at) for at, message in enumerate(read)}
    identities = set(map(identity, read))
    labels = {
        session: replace(
            label,
            channel=label.channel or channel,
            opening=None if label.opening and identity(label.opening) in identities else label.opening,
        )
        for session, label in labels.items()
    }
    return Period(
        sorted(reading.points, key=lambda point: order[point.cited[0].id]),
        read,
        list(reading.read.values()),
        labels,
        reading.timezone,
        older_left_out=more,
        shortened=sum(message.tokens > reading.longest for message in read),
        unread=len(wanted) - len(read),
        failure=next(iter(reading.failures), None),
    )


def with_messages(period: Period, ids: Collection[int], taker: NoteTaker) -> Period:
    """Adds the newest of these messages that no point cites, since notes are written for nobody in particular."""
    cited = {message.id for point in period.points for message in point.cited}
    wanted = [message for message in period.messages if message.id in ids and message.id not in cited]
    points, left = [], taker.room // _SHARE_OF_ADDED
    for message in sorted(wanted, key=lambda message: -message.position)[:_ADDED]:
        text = line(message.speaker, clipped(message.text[: 8 * _ADDED_TOKENS], _ADDED_TOKENS, taker.count))
        if (left := left - (tokens := taker.count(text))) >= 0:
            points.append(Point(text, (message,), tokens))
    return replace(period, points=[*period.points, *reversed(points)])


async def fitted(period: Period, store: Store, taker: NoteTaker, tokens: int) -> Period:
    """Folds the points into fewer until they fit. A fold mixes channels, so none is kept for the next caller."""

    async def size() -> int:
        return await off_loop(4 * sum(point.tokens for point in period.points), lambda: taker.count(period.text()))

    async def fold(points: Sequence[Point], words: int) -> list[Point]:
        await require_unerased(store, period.sources)
        return await taker.notes(points, period.heading, words)

    before = float("inf")
    while tokens < (now := await size()) < 0.9 * before:
        text_share, before = sum(point.tokens for point in period.points) / now, now  # the rest is headings
        groups = cut(period.points, attrgetter("tokens"), int(min(_FOLDED_AT_ONCE, taker.room) * text_share))
        words = min(max(tokens // _TOKENS_A_WORD // len(groups), 30), taker.room // 16, 800)
        folded = await all_of([fold(group, words) for group in groups])
        period = replace(period, points=[point for points in folded for point in points])
    while (now := await size()) > tokens:
        newest = sorted(period.points, key=lambda point: -point.cited[0].position)
        sums = list(accumulate(point.tokens for point in newest))
        kept = {point for point, total in zip(newest, sums, strict=True) if total < sums[-1] * tokens / now}
        points = [point for point in period.points if point in kept]
        period = replace(period, points=points, dropped=period.dropped + len(period.points) - len(points))
    return period
