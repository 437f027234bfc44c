"""Follows a channel and its threads in the order of time, to tell who asks and who answers whom."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bot.domain.messages import APP_MARK
from bot.domain.places import Place
from bot.domain.records import OPENING
from bot.domain.text.small_talk import is_pleasantry
from bot.memory.search.link_keys import NAMED, message_keys, speaker_keys
from bot.memory.search.links import ANSWER_SECONDS
from bot.report import questions_wording as wording
from storage.tables.report_messages import Posted

REPEAT_SECONDS = 86_400  # For this long, asking an open question again is a repeat, and naming its asker answers it.
_TALK_SECONDS = 240  # For this long after an exchange, a member's words are likely for the same person.
_NEXT_SECONDS = 4 * 3600  # In a quiet channel, the next message may be an answer for this long.
_NEAR = 6  # An answer on the same topic needs no name within so many messages.
_OPEN = 5  # So many of a member's newest questions are compared with what they ask next.


@dataclass(slots=True, eq=False)
class Question:
    id: int
    external_id: str
    place: Place
    asker: str
    time: float
    answered_by: Literal["person", "bot"] | None = None
    answered_at: float | None = None

    def answer(self, by: Literal["person", "bot"], time: float) -> None:
        if self.answered_at is None or time < self.answered_at:
            self.answered_by, self.answered_at = by, max(time, self.time)


@dataclass(slots=True)
class _Asking:
    """Holds one time that a question was put, which may be a repeat."""

    question: Question
    time: float
    number: int  # It was this message of its session.
    text: str


@dataclass(slots=True, eq=False)
class _Member:
    id: str
    spoke: float = -math.inf
    talked: float = -math.inf  # They last addressed somebody, or were addressed, at this time.
    asked: list[_Asking] = field(default_factory=list)


@dataclass(slots=True)
class _Session:
    place: Place
    count: int = 0
    last: _Asking | None = None
    speakers: tuple[tuple[str, float], ...] = ()  # These are the authors and times of its last messages.


class Channel:
    def __init__(self, pool: str, until: float) -> None:
        self.questions: list[Question] = []
        self._pool, self._until = pool, until
        self._by_id: dict[str, Question] = {}  # A repeat's id leads to the first asking.
        self._members: dict[str, _Member] = {}
        self._names: dict[str, list[int]] = {}
        self._named: dict[int, _Member] = {}
        self._sessions: dict[str, _Session] = {}

    def read(self, page: Sequence[Posted]) -> None:
        new = list({one.speaker for one in page} - self._names.keys())
        self._names.update(zip(new, speaker_keys(new).tolist(), strict=True))
        page = [one for one in page if not one.speaker.startswith(APP_MARK)]
        names = message_keys("", ((None, None, one.text[:OPENING]) for one in page))[:, NAMED].tolist()
        for message, named in zip(page, names, strict=True):
            self._read(message, named)

    def _read(self, message: Posted, named: list[int]) -> None:
        if not (session := self._sessions.get(message.session)):
            parent = message.channel if message.channel != message.session else None
            place = Place(message.session, parent, message.channel != self._pool)
            session = self._sessions[message.session] = _Session(place)
        if message.role == "assistant":  # Only an import gives the bot's lines as messages of their own.
            before = session.last and session.last.number == session.count and session.last.question
            if question := self._by_id.get(message.reply_to) if message.reply_to else before:
                question.answer("bot", message.time)
            return
        is_copy = message.in_channel_too and message.external_id == session.place.root_id
        if is_copy and message.origin != "addressed" and message.bot_replied is None:
            session.count += 1
            return
        question = self._by_id.get(message.external_id)
        if not (question and question.time == message.time):  # Otherwise this is the second copy of a thread's root.
            question = self._hear(message, named, session)
        if question and message.bot_replied is not None:
            question.answer("bot", message.bot_replied)

    def _hear(self, message: Posted, named: list[int], session: _Session) -> Question | None:
        """Returns the question that the message puts or repeats."""
        if not (author := self._members.get(message.author_id)):
            author = self._members[message.author_id] = _Member(message.author_id)
        addressee = self._addressee(message, named, author)
        session.count += 1
        question = self._ask(message, session, author) if self._asks(message, session, author, addressee) else None
        if not question and message.origin != "addressed":
            for answered in self._answered(message, session, author, addressee):
                if answered.asker != author.id or message.is_solution:
                    self._answer(answered, message, author)
        if addressee:
            author.talked = addressee.talked = message.time
        author.spoke = message.time
        session.speakers = (*session.speakers[-3:], (author.id, message.time))
        for key in self._names[message.speaker]:
            self._named[key] = author
        return question

    def _addressee(self, message: Posted, named: list[int], author: _Member) -> _Member | None:
        for key in named:
            if key and (member := self._named.get(key)) and member is not author:
                waits = member.asked and message.time - member.asked[-1].time <= REPEAT_SECONDS
                recent = message.time - member.spoke <= ANSWER_SECONDS
                if (recent or waits or "@" in message.text) and wording.calls(message.text, key == named[0], recent):
                    return member
        return None

    def _asks(self, message: Posted, session: _Session, author: _Member, addressee: _Member | None) -> bool:
        text, place = message.text, session.place
        in_thread = bool(place.parent) and message.external_id != place.root_id
        if message.time >= self._until and not author.asked:
            return False
        if message.origin == "addressed":
            return wording.asks_the_bot(text, follows_up=in_thread and session.count > 1)
        if message.bot_replied is not None:
            return True
        if addressee or message.reply_to or message.is_solution:
            return False
        if in_thread:
            if place.root_id in self._by_id or (session.last and not session.last.question.answered_by):
                return False
            return wording.asks_the_room(text, in_talk=session.count > 1)
        # Only a forum's post is the root of a thread without being in a channel.
        if place.parent and not (message.in_channel_too or place.kind.thread_in_channel_id or place.kind.local):
            return not is_pleasantry(text)
        return wording.asks_the_room(text, in_talk=message.time - author.talked <= _TALK_SECONDS)

    def _ask(self, message: Posted, session: _Session, author: _Member) -> Question:
        for earlier in reversed(author.asked):
            question, seconds = earlier.question, message.time - earlier.time
            is_open = question.answered_at is None or question.answered_at > message.time
            if is_open and seconds <= REPEAT_SECONDS and wording.repeats(message.text, earlier.text, seconds):
                break
        else:
            question = Question(message.id, message.external_id, session.place, author.id, message.time)
            self.questions.append(question)
        self._by_id[message.external_id] = question
        session.last = _Asking(question, message.time, session.count, message.text[:OPENING])
        author.asked = [*author.asked[1 - _OPEN :], session.last]
        return question

    def _answered(
        self, message: Posted, session: _Session, author: _Member, addressee: _Member | None
    ) -> list[Question]:
        """Returns the questions that the message responds to."""
        place, last = session.place, session.last
        if place.parent and message.external_id != place.root_id:
            found = [self._by_id.get(place.root_id), self._by_id.get(message.reply_to or ""), last and last.question]
            return [one for one in found if one]
        if message.reply_to:
            return [linked] if (linked := self._by_id.get(message.reply_to)) else []
        if addressee:
            asked = [one for one in addressee.asked if message.time - one.time <= REPEAT_SECONDS]
            return [one.question for one in asked if one is asked[-1] or asked[-1].time - one.time <= _TALK_SECONDS]
        if not last or (last.question.answered_by and not message.is_solution):
            return []
        if message.is_solution:
            return [last.question]
        seconds, distance = message.time - last.time, session.count - last.number
        if author.id == last.question.asker or seconds > _NEXT_SECONDS or distance > _NEAR:
            return []
        # It is quiet if nobody else has spoken since the question, or just before it.
        others = {one for one, time in session.speakers if last.time - time <= _TALK_SECONDS}
        quiet = others <= {author.id, last.question.asker} and not place.parent
        if wording.may_respond(message.text, last.text, quiet=quiet, soon=seconds <= ANSWER_SECONDS):
            return [last.question]
        return []

    def _answer(self, question: Question, message: Posted, author: _Member) -> None:
        if question.answered_at is not None and question.answered_at <= message.time:
            return
        if message.is_solution or not wording.adds_nothing(message.text):
            question.answer("person", message.time)
            author.talked = self._members[question.asker].talked = message.time
