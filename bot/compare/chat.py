"""The history under test: which of its messages are turns, and where a replay stops to measure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bot.attachments import with_file_names
from bot.core import DELAYS
from bot.domain.messages import Count, Entry, Said
from bot.domain.places import Place

PLACE = Place("terminal:compare:chat")
SAMPLED_TURNS = 45
# Background work is followed at its live pace for this long, and scaled up from there.
FOLLOWED_MESSAGES = 500  # This bounds the work on facts.
FOLLOWED_LIMITS = 20  # This multiple of the token limit bounds the work on summaries.
_CHECKS_PER_LIMIT = 24  # A summary may fall due so many times while the chat grows by one limit.
_GOLDEN = 0.618  # The fractions of its multiples are evenly spread.


@dataclass(frozen=True, slots=True)
class Probe:
    """A probe is a question, and the ids of the messages that answer it."""

    question: str
    evidence: frozenset[str]
    kind: str = ""


@dataclass(frozen=True)
class Chat:
    entries: Sequence[Entry]  # in time order
    sizes: Sequence[int]  # tokens

    @classmethod
    def of(cls, entries: Iterable[Entry], count: Count) -> "Chat":
        distinct = {entry.said.id: replace(entry, place=PLACE, said=_flat(entry.said)) for entry in entries}
        ordered = sorted(distinct.values(), key=lambda entry: entry.said.time)
        return cls(ordered, [count(entry.said.text) for entry in ordered])

    @cached_property
    def by_members(self) -> list[int]:
        return [at for at, entry in enumerate(self.entries) if not (entry.note or entry.said.author.is_self)]

    @cached_property
    def replies(self) -> list[int]:
        return [at for at, entry in enumerate(self.entries) if entry.said.author.is_self and not entry.note]

    @cached_property
    def answered(self) -> list[int]:
        """Lists the members' messages that the bot's lines answer."""
        offsets = {entry.said.id: at for at, entry in enumerate(self.entries)}
        questions = {offsets.get(self.entries[at].said.reply_to or "", at - 1) for at in self.replies}
        return [at for at in self.by_members if at in questions]

    @property
    def turns(self) -> list[int]:
        """Where the bot never spoke, it is taken to answer every message."""
        return self.answered or self.by_members

    @property
    def reply_tokens(self) -> float:
        """A mean reply is as long as the bot's own, or else as a member's message."""
        examples = self.replies or self.by_members
        return sum(self.sizes[at] for at in examples) / len(examples)

    @cached_property
    def samples(self) -> list[int]:
        """Picks evenly spread turns, the first and the last among them."""
        last = len(self.turns) - 1
        return sorted({self.turns[round(n * last / (SAMPLED_TURNS - 1))] for n in range(SAMPLED_TURNS)})

    def fact_stops(self) -> Iterator[int]:
        """Messages that come within the delay of the first one share a call."""
        entries, began = self.entries[:FOLLOWED_MESSAGES], self.entries[0].said.time
        for at, entry in enumerate(entries):
            if entry.said.time > began + DELAYS["facts"]:
                began = entry.said.time
                yield at
        yield len(entries)

    def summary_stops(self, limit: int) -> Iterator[int]:
        grown = checked = 0
        for at, size in enumerate(self.sizes, 1):
            grown += size
            if grown - checked >= limit / _CHECKS_PER_LIMIT or at == len(self.sizes):
                checked = grown
                yield at
                if grown >= FOLLOWED_LIMITS * limit and at >= FOLLOWED_MESSAGES:
                    return

    def run_ups(self, limit: int) -> Iterator[int]:
        """Yields extra stops before each sample, over varied lengths, or every sample would see a fresh summary."""
        for number, sample in enumerate(self.samples):
            at, left, checked = sample, 2 * limit * (number * _GOLDEN % 1), 0
            while at and (left := left - self.sizes[at - 1]) > 0:
                at -= 1
                if (checked := checked + self.sizes[at]) >= 2 * limit / _CHECKS_PER_LIMIT:
                    checked = 0
                    yield at
            yield at


def _flat(said: Said) -> Said:
    """Puts forwards and the names of files into the text, as they would be stored."""
    return replace(said, text=with_file_names(said).full_text(), attachments=(), forwards=())
