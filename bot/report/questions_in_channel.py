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
_GOES_ON_SECONDS = 60  # For this long, words that name nobody are for the last addressee.
_NEXT_SECONDS = 7 * 86_400  # In a quiet channel, one of the next few messages may be an answer for this long.
_SOON_IF_QUIET = 2 * 3600  # For this long, it need not repeat any of the question's words.
_NEAR = 6  # An answer on the same topic needs no name within so many messages.
_OPEN = 5  # So many of a member's newest questions, and of a session's, are kept in mind.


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


@dataclass(slots=True, eq=False)
class _Asking:
    """Holds one time that a question was put, which may be a repeat."""

    question: Question
    time: float
    number: int  # It was this message of its session.
    topic: frozenset[str]


@dataclass(slots=True, eq=False)
class _Member:
    id: str
    spoke: float = -math.inf
    talked: float = -math.inf  # They last addressed somebody, or were addressed, at this time.
    to: "_Member | None" = None  # Their last message addressed this member.
    asked: list[_Asking] = field(default_factory=list)


@dataclass(slots=True)
class _Session:
    place: Place
    count: int = 0
    asked: tuple[_Asking, ...] = ()  # These are its last questions, newest first.
    speakers: tuple[tuple[str, float], ...] = ()  # These are its last three speakers, and when each spoke.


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
            before = next((one.question for one in session.asked if one.number == session.count), None)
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
        addressee, surely = self._addressee(message, named, author)
        session.count += 1
        asks = self._asks(message, session, author, addressee, surely)
        question = self._ask(message, session, author) if asks else None
        if not question and message.origin != "addressed":
            for answered in self._answered(message, session, author, addressee):
                if answered.asker != author.id or message.is_solution:
                    self._answer(answered, message, author)
            self._follow_up(message, author, addressee)
        if addressee and not question:
            author.talked = addressee.talked = message.time
        author.spoke, author.to = message.time, addressee
        session.speakers = (*[one for one in session.speakers if one[0] != author.id][-2:], (author.id, message.time))
        for key in self._names[message.speaker]:
            self._named[key] = author
        return question

    def _follow_up(self, message: Posted, author: _Member, addressee: _Member | None) -> None:
        """An asker adds details, to which others may reply, or thanks somebody who answered without naming them."""
        if not author.asked or (last := author.asked[-1]).question.answered_by:
            return
        if message.time - last.time <= _TALK_SECONDS or self._by_id.get(message.reply_to or "") is last.question:
            self._by_id[message.external_id] = last.question
            if addressee and addressee.spoke > last.time and addressee.to is None and wording.thanks(message.text):
                last.question.answer("person", addressee.spoke)

    def _addressee(self, message: Posted, named: list[int], author: _Member) -> tuple[_Member | None, bool]:
        """Returns whom the message names, and whether it opens with that name."""
        for key in named:
            if key and (member := self._named.get(key)) and member is not author:
                mentions = "@" in message.text
                opens = key == named[0] and not mentions
                if (
                    mentions
                    or message.time - member.spoke <= ANSWER_SECONDS
                    or (opens and wording.sets_apart(message.text))
                ):
                    return member, opens
        return None, False

    def _asks(
        self, message: Posted, session: _Session, author: _Member, addressee: _Member | None, surely: bool
    ) -> bool:
        text, place = message.text, session.place
        in_thread = bool(place.parent) and message.external_id != place.root_id
        if message.time >= self._until and not author.asked:
            return False
        if message.origin == "addressed":
            return wording.asks_the_bot(text, follows_up=in_thread and session.count > 1)
        if message.bot_replied is not None:
            return True
        if surely or message.reply_to in self._by_id or message.is_solution:
            return False
        if in_thread:
            if place.root_id in self._by_id or any(not one.question.answered_by for one in session.asked):
                return False
            return wording.asks_the_room(text, in_talk=session.count > 1)
        # Only a forum's post is the root of a thread without being in a channel.
        if place.parent and not (message.in_channel_too or place.kind.thread_in_channel_id or place.kind.local):
            return not is_pleasantry(text)
        in_talk = bool(addressee or message.reply_to) or message.time - author.talked <= _TALK_SECONDS
        return wording.asks_the_room(text, in_talk=in_talk)

    def _ask(self, message: Posted, session: _Session, author: _Member) -> Question:
        topic = wording.topic_words(message.text)
        for earlier in reversed(author.asked):
            question, seconds = earlier.question, message.time - earlier.time
            is_open = question.answered_at is None or question.answered_at > message.time
            if is_open and seconds <= REPEAT_SECONDS and wording.repeats(message.text, topic, earlier.topic, seconds):
                break
            if seconds <= ANSWER_SECONDS and topic == earlier.topic and message.origin != "addressed":
                break  # The first response did not satisfy them, but it is still one question.
        else:
            question = Question(message.id, message.external_id, session.place, author.id, message.time)
            self.questions.append(question)
        self._by_id[message.external_id] = question
        asking = _Asking(question, message.time, session.count, topic)
        session.asked, author.asked = (asking, *session.asked[: _OPEN - 1]), [*author.asked[1 - _OPEN :], asking]
        return question

    def _answered(
        self, message: Posted, session: _Session, author: _Member, addressee: _Member | None
    ) -> list[Question]:
        """Returns the questions that the message responds to."""
        place, last = session.place, session.asked[0] if session.asked else None
        if place.parent and message.external_id != place.root_id:
            found = [self._by_id.get(place.root_id), self._by_id.get(message.reply_to or ""), last and last.question]
            return [one for one in found if one]
        if message.reply_to:
            return [linked] if (linked := self._by_id.get(message.reply_to)) else []
        near = [
            one
            for one in session.asked
            if session.count - one.number <= _NEAR and message.time - one.time <= _NEXT_SECONDS
        ]
        if addressee:
            asked = [one for one in addressee.asked if message.time - one.time <= REPEAT_SECONDS or one in near]
            return [one.question for one in asked if one is asked[-1] or asked[-1].time - one.time <= _TALK_SECONDS]
        if message.is_solution:
            return [last.question] if last else []
        near = [one for one in near if not one.question.answered_by and one.question.asker != author.id]
        if not near or (author.to and message.time - author.spoke <= _GOES_ON_SECONDS):
            return []
        # It is quiet if nobody else has spoken since the question, or just before it.
        others = {one for one, time in session.speakers if near[0].time - time <= _TALK_SECONDS}
        quiet = near[0] is last and others <= {author.id, near[0].question.asker} and not place.parent
        soon = message.time - near[0].time <= (_SOON_IF_QUIET if quiet else ANSWER_SECONDS)
        if not (quiet or soon):
            return []
        which = wording.responds_to(message.text, [one.topic for one in near], quiet=quiet, soon=soon)
        return [] if which is None else [near[which].question]

    def _answer(self, question: Question, message: Posted, author: _Member) -> None:
        if question.answered_at is not None and question.answered_at <= message.time:
            return
        if message.is_solution or not wording.adds_nothing(message.text):
            question.answer("person", message.time)
            author.talked = self._members[question.asker].talked = message.time
