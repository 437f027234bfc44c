"""All that a turn is shown, in one list. `why`, erasure and the check for a stale prompt all go by it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bot.domain.conversations import Conversation
from bot.domain.facts.fact import Fact
from bot.domain.messages import Message
from bot.domain.transcript import identity
from bot.domain.turns import Source, SourceKind

_LONGEST_LIST = 200  # A longer run of recent messages is stored as its first and last id.


class Shown(NamedTuple):
    kind: SourceKind
    session: str
    id: int
    quoted: Message | None = None  # It is as the prompt has it, or None if only a fact or a title was taken from it.


@dataclass(slots=True)
class Sources:
    question: Message
    summarised: bool = False  # True if the turn was shown its session's summary.
    shown: list[Shown] = field(default_factory=list)
    numbered: dict[int, Conversation] = field(default_factory=dict)  # The model may cite these.

    def add(self, kind: SourceKind, messages: Iterable[Message]) -> None:
        self.shown += [Shown(kind, message.session, message.id, message) for message in messages if message.id > 0]

    def add_conversations(self, recalled: Iterable[Conversation]) -> None:
        for conversation in recalled:
            self.add_conversation(conversation)

    def add_conversation(self, conversation: Conversation, known: int | None = None) -> int:
        """Returns its number, or 0 if it cannot be cited. A `known` number gains the messages and keeps its link."""
        self.add("recalled", conversation.messages)
        if opening := conversation.titled_by:
            self.shown.append(Shown("recalled", opening.session, opening.id))
        if not conversation.citable:
            return 0
        if known:
            before = self.numbered[known]
            messages = sorted({*before.messages, *conversation.messages}, key=lambda one: (one.position, one.id))
            label = replace(conversation.label, anchors={**before.label.anchors, **conversation.label.anchors})
            conversation = replace(conversation, label=label, messages=messages, match=before.best, ranked=())
        self.numbered[number := known or self.next_number] = conversation
        return number

    def number_of(self, conversation: Conversation, asked_for: Message) -> int | None:
        """Finds a number whose link leads into the conversation. Of several, one that leads to `asked_for` wins."""
        held, session = set(map(identity, conversation.messages)), conversation.label.place.session
        numbers = [
            number
            for number, one in self.numbered.items()
            if identity(one.best) in held
            # A thread shares its first message with the talk around that in the channel, yet is another conversation.
            and (one.label.place.session == session or held.issuperset(map(identity, one.messages)))
        ]
        return max(numbers, key=lambda at: identity(self.numbered[at].best) == identity(asked_for), default=None)

    def add_facts(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self.shown.append(Shown("fact", fact.session, fact.message_id))
            self.shown += [Shown("batch", fact.session, number) for number in fact.batch]

    @property
    def next_number(self) -> int:
        return next(reversed(self.numbered), 0) + 1

    @property
    def ids(self) -> list[int]:
        """Erasing any of these makes the prompt stale."""
        return [*(source.id for source in self.shown), *([self.question.id] if self.question.id else [])]

    def to_store(self) -> list[Source]:
        grouped: dict[tuple[SourceKind, str], set[int]] = defaultdict(set)
        for kind, session, number, _ in self.shown:
            grouped[kind, session].add(number)
        rows = [Source("summary", self.question.session, 0, 2**62, None)] if self.summarised else []
        for (kind, session), ids in grouped.items():
            listed = None if kind == "recent" and len(ids) > _LONGEST_LIST else sorted(ids)
            if kind == "cited":  # Each session's row lists them all, which keeps the order of the reply's links.
                listed = [source.id for source in self.shown if source.kind == kind]
            rows.append(Source(kind, session, min(ids), max(ids), listed))
        return rows
