"""All that was said in a period, as numbered points that fit one prompt."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.domain.conversations import Conversation, Labels
from bot.domain.errors import BudgetError, ModelError
from bot.domain.messages import Message
from bot.domain.text.strings import counted
from bot.domain.transcript import clipped, day, line, minute
from bot.memory.catch_up.points import Point, PointTaker, listed
from bot.memory.sources import Shown, Sources

_ADDED, _ADDED_TOKENS = 20, 150  # So many messages that concern the caller are added, each with so many tokens.
_SHARE_OF_ADDED = 8  # Added messages take at most an eighth of a call's room.


@dataclass(frozen=True, slots=True)
class Period:
    points: Sequence[Point]  # They come by channel, in reading order.
    read: int  # So many messages of the period were read.
    sources: Mapping[str, Sequence[int]]  # Each session has the ids of all that the points were made from.
    labels: Labels
    timezone: str
    lines: Mapping[int, str] = field(default_factory=dict)  # The sources' texts are kept if the taker is forgiving.
    limit: str = ""  # It says why older messages are left out, and is empty if none is.
    since: float = 0  # All before this time is left out.
    apps_since: float = 0  # Apps' posts before this time are left out.
    shortened: int = 0  # Of so many long messages, only the start and the end were read.
    unread: int = 0  # The model failed on so many messages, or time ran out for them.
    failure: ModelError | BudgetError | None = None
    dropped: int = 0  # So many points did not fit even when folded.
    withdrawn: bool = False  # True if messages were erased or edited during the reading, and are left out.

    @property
    def ids(self) -> list[int]:
        titles = [label.opening.id for label in self.labels.values() if label.opening]
        return [*(number for ids in self.sources.values() for number in ids), *titles]

    def add_to(self, sources: Sources) -> None:
        sources.add_conversations(map(self.conversation, self.points))
        for session, ids in self.sources.items():
            sources.shown += [Shown("read", session, one) for one in dict.fromkeys(ids) if one > 0]

    def without(self, gone: Collection[int], points: Sequence[Point]) -> "Period":
        sources = {session: [one for one in ids if one not in gone] for session, ids in self.sources.items()}
        labels = {
            session: replace(label, opening=None) if label.opening and label.opening.id in gone else label
            for session, label in self.labels.items()
        }
        return replace(self, points=points, sources=sources, labels=labels, withdrawn=True)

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
        lines = []
        if self.limit and self.read:
            gaps = [f"all before {minute(self.since, self.timezone)} is left out"] if self.since else []
            if self.apps_since == math.inf:
                gaps.append("any posts by apps are left out")
            elif self.apps_since:
                gaps.append(f"apps' posts before {minute(self.apps_since, self.timezone)} are left out")
            lines.append(f"The period holds more than {self.limit}, so {', and '.join(gaps)}.")
        if self.unread:
            cause = str(self.failure or "time ran out").rstrip(".")
            lines.append(f"I could not read {counted(self.unread, 'message')}: {cause}.")
        if self.dropped:
            lines.append(
                f"{counted(self.dropped, 'point')} did not fit the model: any on apps' posts, then the oldest."
            )
        if self.shortened:
            lines.append(f"Of {counted(self.shortened, 'long message')} I read only the start and the end.")
        if self.withdrawn:
            lines.append("Messages that kept changing while I read are left out.")
        return lines


def with_messages(period: Period, messages: Sequence[Message], labels: Labels, taker: PointTaker) -> Period:
    """Adds the newest of these messages that no point cites, since points are written for nobody in particular."""
    cited = {message.id for point in period.points for message in point.cited}
    wanted = [message for message in messages if message.id not in cited]
    points, left = [], taker.room // _SHARE_OF_ADDED
    for message in sorted(wanted, key=lambda message: -message.position)[:_ADDED]:
        text = line(message.speaker, clipped(message.text[: 8 * _ADDED_TOKENS], _ADDED_TOKENS, taker.count))
        if (left := left - (tokens := taker.count(text))) >= 0:
            points.append(Point(text, (message,), tokens))
    return replace(period, points=[*period.points, *reversed(points)], labels={**labels, **period.labels})
