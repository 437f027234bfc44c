"""Decides what a correction overrules, and what a reader must leave out because of it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, pairwise

from bot.concurrency.threads import off_loop
from bot.domain.conversations import is_document, is_official
from bot.domain.messages import Message
from bot.domain.places import KNOWLEDGE
from bot.domain.text.follow_ups import topic_words
from bot.memory.api import Reader
from bot.memory.search.official import Official
from storage.erasure.common_words import is_everyday
from storage.tables.corrections import READ, StoredCorrection, compared_terms, words_at

_STATEMENT = re.compile(r"(?<=[.!?;]\s)|(?<=[。！？\n])")
_CLAUSE = re.compile(r"(?<=[.!?;,])\s+|(?<=[。！？；，\n])|\b(?:and|but|also)\b", re.IGNORECASE)
_LEAD_IN = re.compile(r"^\W*(?:if|when|for|to)\b|[?？]\s*$", re.IGNORECASE)
_CODE = re.compile(r"(?=.*\d).{4,}")
_ASIDE = 1  # A message with no more words of its own than these says nothing but the wrong answer.


def _telling(text: str) -> set[str]:
    return {term for term in compared_terms(text) if term.isdigit() or not is_everyday(term)}


@dataclass(frozen=True, slots=True)
class Claim:
    """A wrong answer is known by the words that made it wrong, and by those of its subject."""

    wrong: frozenset[str]
    topic: frozenset[str]

    def held_by(self, text: str) -> frozenset[str]:
        return self.wrong.intersection(compared_terms(text))

    def is_about(self, text: str) -> bool:
        """Tells whether a text names half of the subject or more."""
        return 2 * len(self.topic.intersection(compared_terms(text))) >= max(len(self.topic), 1)

    def is_in(self, text: str) -> bool:
        """Half of the wrong words suffice, and so do fewer beside the subject."""
        words = set(compared_terms(text))
        held, on_topic = len(self.wrong & words), not self.topic.isdisjoint(words)
        return bool(held) and (2 * held >= len(self.wrong) or (on_topic and held >= len(self.wrong) // 4))

    def is_plainly_in(self, text: str) -> bool:
        """The text holds half of the wrong words beside the subject, or a wrong one that is a number or a code."""
        held = self.held_by(text)
        stated = 2 * len(held) >= len(self.wrong) and not self.topic.isdisjoint(compared_terms(text))
        return self.is_in(text) and (stated or any(map(_CODE.match, held)))


def claim_of(question: str, reply: str, right: str, sources: Sequence[Message]) -> Claim:
    """The wrong words are those that the reply took from its sources, and that the right answer does without."""
    said = _telling(reply) - set(compared_terms(question))
    if sources:
        said &= {term for source in sources for term in compared_terms(source.text)}
    # A right answer may name the wrong one, as "not 4821 but 7305" does.
    return Claim(frozenset(said - set(compared_terms(right)) or said), frozenset(_telling(question)))


@dataclass(frozen=True, slots=True)
class Correction:
    rows: Sequence[Message]  # These are the official answer's question, if it still has one, and its answer.
    claim: Claim
    overruled: frozenset[tuple[str, float]]
    ids: frozenset[int]
    also_asked: frozenset[str] | None = None  # If the question is on its subject, these are the question's other words.
    spared: frozenset[str] = frozenset()  # These texts stay, since the question asks for something else in them.

    @property
    def session(self) -> str:
        return self.rows[0].session

    @property
    def words(self) -> set[str]:
        return {term for row in self.rows for term in compared_terms(row.text)}

    def names(self, message: Message) -> bool:
        if is_document(message):  # A piece's id stands for its text, while a refresh may give it a new time.
            return any(name == message.external_id for name, _ in self.overruled)
        if is_official(message):  # Its rows are never edited, and share their external ids.
            return message.id in self.ids
        return (message.external_id, message.time) in self.overruled

    def is_repeated_in(self, text: str) -> bool:
        """A wrong "Tuesday" must not take "lunch is on Tuesday" from a question about lunch, or from a catch-up."""
        is_aside = self.also_asked is None or not self.also_asked.isdisjoint(compared_terms(text))
        return self.claim.is_plainly_in(text) if is_aside else self.claim.is_in(text)

    def is_asked_for(self, asked: set[str], texts: Iterable[str], *, fair: bool) -> bool:
        """Tells whether a question wants nothing of these overruled texts but what was corrected."""
        claim, rest = self.claim, set[str]()
        for text in texts:
            own = set[str]()
            clauses = [(one, _telling(one)) for one in _CLAUSE.split(text[:READ]) if one.strip()]
            leads_in = False
            for (clause, words), (_, following) in pairwise([*clauses, ("", set())]):
                shared = len(claim.topic & words)
                # A clause that names only a part of the subject may be true of something else, as "the door code" is.
                is_claim = claim.wrong & words and (2 * shared > len(claim.topic) or (fair and not shared))
                # "If the export is slow," states nothing. It says what the wrong answer after it is for.
                is_led_in, leads_in = leads_in, bool(shared and claim.wrong & following and _LEAD_IN.search(clause))
                (own if is_claim or leads_in or is_led_in else rest).update(words)
            fair = fair or not asked.isdisjoint(own)
        rest -= self.words
        is_near = fair or not asked.isdisjoint(claim.topic)
        return asked.isdisjoint(rest) and (is_near or len(rest - claim.wrong) <= _ASIDE)


def _correction(stored: StoredCorrection) -> Correction:
    """The words are read from the overruled messages, so that no copy of them outlasts an erasure."""
    wrong = {word for one, text in stored.overruled for word in words_at(one.words, text)}
    claim = Claim(frozenset(wrong), frozenset(_telling(stored.rows[0].text) - wrong))
    named = frozenset((one.external_id, one.time) for one, _ in stored.overruled)
    return Correction(stored.rows, claim, named, frozenset(one.message for one, _ in stored.overruled))


@dataclass(frozen=True, slots=True)
class Overruling:
    """What corrections change for one question."""

    applied: Sequence[Correction] = ()  # The question asks for what these put right.
    beside: Sequence[Correction] = ()  # What these overrule may be shown for its other facts, but not without them.

    def hides(self, message: Message) -> bool:
        """Knowledge is hidden only if the wrong reply cited it, since it is no mere repeat."""
        is_chat = KNOWLEDGE not in message.session
        bearing = (one for one in self.applied if message.text not in one.spared)
        return any(one.names(message) or (is_chat and one.is_repeated_in(message.text)) for one in bearing)

    def kept(self, messages: Iterable[Message]) -> list[Message]:
        return list(filterfalse(self.hides, messages) if self.applied else messages)

    def cleaned(self, text: str) -> str:
        """Takes the statements that carry a wrong answer out of a summary, or out of written facts."""
        if not self.applied:
            return text
        parts = _STATEMENT.split(text)
        wrong = [any(part not in one.spared and one.is_repeated_in(part) for one in self.applied) for part in parts]
        return "".join(
            "\n" * part.endswith("\n") if out else part for part, out in zip(parts, wrong, strict=True)
        ).strip()


async def overruling(
    reader: Reader, question: str, shown: Sequence[Message], official: Sequence[Official] = (), derived: str = "",
    derived_from: Collection[str] = (),
) -> Overruling:  # fmt: skip
    """Finds the corrections that bear on a question, and on the messages that are about to be shown for it.

    `official` holds the official answers that were found for it. `derived` is a summary or facts as they would be
    shown, and `derived_from` the sessions that those were made from.
    """
    store, reach = reader.store, reader.reach
    if not reach.answers:
        return Overruling()
    matched, fair = ([one.answer.session for one in official if one.matches == well] for well in (True, False))
    ids = [message.external_id for message in shown]
    found = await store.corrections.bearing_on(reach.answers, [*matched, *fair], ids, derived_from if derived else ())
    # An ignored member's correction is not shown, so it must not take anything out of an answer either.
    found = [one for one in found if one.rows[-1].author_id not in reach.ignored]

    def judge() -> Overruling:
        asked, applied, beside = topic_words(question[:READ])[0], list[Correction](), list[Correction]()
        statements, chat = _STATEMENT.split(derived), [one for one in shown if KNOWLEDGE not in one.session]
        for one in map(_correction, found):
            if is_near := one.session in matched or one.session in fair or one.claim.is_about(question):
                one = replace(one, also_asked=frozenset(asked - one.words - one.claim.wrong))
            repeats = [message.text for message in chat] if is_near else []
            texts = [message.text for message in shown if one.names(message)]
            texts += filter(one.is_repeated_in, [*repeats, *statements])
            if one.session in matched or (texts and one.is_asked_for(asked, texts, fair=one.session in fair)):
                applied.append(one)
            elif texts:  # One message's other fact must not bring back the rest.
                spared = {text for text in texts if not one.is_asked_for(asked, [text], fair=one.session in fair)}
                is_partly = is_near and not spared.issuperset(texts)
                (applied if is_partly else beside).append(replace(one, spared=frozenset(spared if is_partly else ())))
        return Overruling(applied, beside)

    size = sum(len(text) for one in found for _, text in one.overruled)
    return await off_loop(size + len(found) * (len(derived) + sum(len(one.text) for one in shown)), judge)
