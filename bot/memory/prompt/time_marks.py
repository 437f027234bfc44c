"""Shows when recent messages were written: the day where it changes, and the time after a long pause."""

from collections.abc import Sequence
from datetime import date

from bot.domain.messages import Count, Message
from bot.domain.transcript import cost, minute, same_day
from bot.memory.prompt.budget import shortened

PAUSE = 3600  # seconds
_ZEROS = str.maketrans("123456789", "000000000")


class TimeMarks:
    """A mark's tokens are added to its message's, so every strategy keeps to its limit without knowing of marks."""

    def __init__(self, now: float, timezone: str, count: Count) -> None:
        self._now, self._zone, self._count = now, timezone, count
        self._paid: dict[tuple[int, int], str] = {}  # The key is an id and tokens, as a shortened message paid nothing.
        self._pays_for_first: set[tuple[int, int]] = set()

    def charged(self, messages: Sequence[Message]) -> list[Message]:
        """Adds the cost of marks to a session's newest messages. The last also pays for whichever comes first."""
        result = list(messages)
        if not messages or not (first := self._first_mark(messages[0])):
            return result
        marks = {}
        for at, message in enumerate(messages[1:], 1):
            if message.role != "assistant" and (mark := self._mark(message.position, messages[at - 1].position)):
                result[at], marks[at] = message._replace(tokens=message.tokens + self._cost(mark) + 1), mark
        result[-1] = result[-1]._replace(tokens=result[-1].tokens + self._cost(first) + 2)
        self._pays_for_first.add((result[-1].id, result[-1].tokens))
        self._paid |= {(result[at].id, result[at].tokens): mark for at, mark in marks.items()}
        return result

    def fitted(self, recent: Sequence[Message]) -> tuple[Sequence[Message], dict[int, str]]:
        """Returns the messages, and by id the mark that goes before each."""
        marks = {one.id: mark for one in recent if (mark := self._paid.get((one.id, one.tokens)))}
        if not (recent and (first := self._first_mark(recent[0]))):
            return recent, marks
        if (recent[-1].id, recent[-1].tokens) not in self._pays_for_first:  # It was shortened, and gives up more.
            price = self._cost(first) + 2
            if not (last := shortened(recent[-1], cost(recent[-1]) - price, self._count)):
                return recent, marks
            recent = [*recent[:-1], last._replace(tokens=last.tokens + price)]
        return recent, marks | {recent[0].id: first}

    def _first_mark(self, message: Message) -> str:
        """A message of the last hour needs no mark, since the new message gives the time."""
        return self._mark(message.position, None) if self._mark(self._now, message.position) else ""

    def _mark(self, time: float, previous: float | None) -> str:
        if previous is None or not same_day(previous, time, self._zone):
            written = minute(time, self._zone)
            return f"[{date.fromisoformat(written[:10]):%a} {written}]"
        return f"[{minute(time, self._zone)[11:]}]" if time - previous > PAUSE else ""

    def _cost(self, mark: str) -> int:
        """All digits cost the same, so a cached `count` meets few different marks."""
        return self._count(mark.translate(_ZEROS))
