"""What a question asks for."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.domain.audience import ANY, Filter
from bot.domain.messages import Message
from bot.domain.text.first_person import ABOUT_ME, speaks_of_self
from bot.domain.text.follow_ups import POINTS_BACK, carried_terms, topic_words
from bot.domain.text.terms import terms
from bot.domain.text.time_words import Order, time_order
from bot.memory.search.dates import Span, periods

SITTING_GAP = 3600  # This many seconds of silence end a conversation.
# These words say how a question is put, and nothing of what it is about.
_PHRASING = frozenset(terms("say tell mention remember remind recall please talk discuss kind type anyone something"))
_CHARACTERS, _TERMS = 2000, 32  # Of a long message, only the start and the end are read.
_BORROWED = 0.6  # A term that a follow-up takes from the exchange before it has this weight.
_DATE = 0.4  # The words of a date weigh less, as every notice of that month has them too.


@dataclass(frozen=True, slots=True)
class Query:
    text: str  # This text is embedded.
    terms: dict[str, float]  # Each term has a weight.
    capitalised: frozenset[str]
    myself: str | None  # This is the asker's id if they speak of themselves.
    periods: list[Span]
    only: Filter = ANY
    pool: str = ""  # The question is asked in this pool.
    order: Order = ""
    subject: frozenset[str] = frozenset()  # These of the question's own terms name a topic.
    carried: frozenset[str] = frozenset()  # These terms of the last exchange count only near one of `subject`.
    staff: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()


def in_one_sitting(question: Message, newest: Sequence[Message]) -> bool:
    return bool(newest) and question.time - newest[-1].time <= SITTING_GAP


def follows_up(question: Message, newest: Sequence[Message]) -> bool:
    """Tells whether the question has too few words of its own to be understood without the last exchange."""
    text = _shortened(question.text).lower()
    # In the midst of other people's talk, "they" or "that" mostly points to something in the question itself.
    if not ((takes_part := _takes_part(question, newest)) and in_one_sitting(question, newest)):
        words = len(set(terms(text, syllables=False)) - _PHRASING)
        return bool(newest) and (words <= bool(POINTS_BACK.search(text)) or (takes_part and not topic_words(text)[0]))
    own, has_general = topic_words(text)
    new = own - set(terms(" ".join(one.text[:300] for one in _last_topic(newest)))) if has_general else own
    return len(new) <= (3 if POINTS_BACK.search(text) else 0)


def read_query(question: Message, newest: Sequence[Message], timezone: str, *, syllables: bool = True) -> Query:
    text = _shortened(question.text)
    lowered = text.lower()
    about_me = bool(ABOUT_ME.search(lowered))
    named_periods, words, undated = periods(text, question.time, timezone)
    order, rest = time_order(words)
    own = terms(ABOUT_ME.sub("", rest if rest == words or terms(rest) else words), syllables=syllables)
    topical = [term for term in own if term not in _PHRASING]
    weights = dict.fromkeys(topical if topical or newest or named_periods or about_me else own, 1.0)
    dates = weights.keys() - terms(undated) if named_periods else set()
    weights |= dict.fromkeys(dates, _DATE)
    subject, carried = topic_words(rest)[0] - dates, dict[str, float]()
    if not (named_periods or about_me) and follows_up(question, newest):
        before = _said_before(question, newest)
        weights |= {term: _BORROWED for term in terms(" ".join(before)) if term not in weights.keys() | _PHRASING}
        text = " ".join([*before, text])
    elif not about_me and _takes_part(question, newest) and in_one_sitting(question, newest):
        weights |= (carried := carried_terms(_said_before(question, newest), subject, weights))
    if len(weights) > _TERMS:  # Long words are kept, as they are the rarer ones.
        weights = dict(sorted(weights.items(), key=lambda item: (-item[1], -len(item[0])))[:_TERMS])
    return Query(
        text,
        weights,
        frozenset(terms(" ".join(re.findall(r"\b[A-Z]\w+", text)))),
        question.author_id if speaks_of_self(lowered) else None,
        named_periods,
        order="" if order == "current" and any(end < question.time for _, end in named_periods) else order,
        carried=frozenset(carried),
        subject=frozenset(subject),
    )


def without_names(text: str, names: Collection[str]) -> str:
    """Who spoke is scored apart, and a name would pull a vector toward every greeting of that member."""
    if not names:
        return text
    rest = re.sub(r"\w+(?: ?['’]s\b)?", lambda word: "" if set(terms(word[0])) & set(names) else word[0], text)
    return rest if terms(rest) else text


def _takes_part(question: Message, newest: Sequence[Message]) -> bool:
    return any(one.author_id == question.author_id or one.role == "assistant" for one in newest[-8:])


def _said_before(question: Message, newest: Sequence[Message]) -> list[str]:
    return [message.text[:300] for message in _last_topic(_own_exchanges(question, newest) or newest)]


def _own_exchanges(question: Message, newest: Sequence[Message]) -> Sequence[Message]:
    """Returns the asker's last questions and the bot's replies, if only other people's talk has come since."""
    recent = [one for one in newest[-8:] if question.time - one.time <= SITTING_GAP]
    asked = {one.external_id for one in recent if one.author_id == question.author_id}
    replies = [one for one in recent if one.role == "assistant"]
    if question.reply_to or not replies or replies[-1].reply_to not in asked or recent[-1].external_id in asked:
        return ()
    return [one for one in recent if one.external_id in asked or one.reply_to in asked]


def _last_topic(newest: Sequence[Message]) -> Sequence[Message]:
    """Returns the last thing that a member said in words of their own, and the last message."""
    for message in reversed(newest[-8:]):
        if message.role == "user" and topic_words(message.text[:300])[0]:
            return list(dict.fromkeys([message, newest[-1]]))
    return newest[-1:]


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[: _CHARACTERS // 2]} {text[-_CHARACTERS // 2 :]}"
