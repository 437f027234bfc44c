"""An official answer is what staff have said is true. It is a session of two rows in a knowledge place."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.messages import Entry, Message, Said
from bot.domain.places import Place

QUESTION, ANSWER = "question", "answer"  # These are the external ids of its rows.


class OfficialAnswer(NamedTuple):
    number: int  # It is unique on its server, and passes to an answer that replaces this one.
    place: Place
    question: Message | None  # Its author may have taken it back.
    answer: Message


class Added(NamedTuple):
    number: int
    place: Place
    replaces: bool
    answer: Message


class OverruledMessage(NamedTuple):
    session: str  # This is empty if the message has been erased or edited since.
    id: str
    time: float
    words: Sequence[int]  # The wrong words stand at these places among the message's terms.


@dataclass(frozen=True, slots=True)
class AnswerEntry(Entry):
    """Holds an official answer as a file does. Its place is its owner, and the id of `said` is its name."""

    for_server: bool = False
    number: int = 0
    question: Said | None = None
    asked_in: str = ""  # The question is a copy of a message of this session.
    overrules: tuple[OverruledMessage, ...] = ()
    follows: tuple[str, ...] = ()  # The question also has the words of these earlier messages of `asked_in`.


@dataclass(frozen=True, slots=True)
class SolutionEntry(Entry):
    """Holds a message that is marked as a solution, as a file does."""

    marked_by: tuple[str, ...] = ()  # These are members' ids.


def question_hash(text: str) -> str:
    """Case, spacing and the closing punctuation do not make another question."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("?!.¿¡。؟ ")
    return hashlib.blake2b(words.encode(), digest_size=8).hexdigest()


def check_text(what: str, text: str, most: int = limits.OFFICIAL_ANSWER_CHARACTERS) -> None:
    if all(unicodedata.category(letter)[0] in "CZ" for letter in text):
        raise InputError(f"the {what} is empty; nothing was changed")
    if len(text) > most:
        raise InputError(f"the {what} can have up to {most:,} characters, and has {len(text):,}; nothing was changed")
