"""A fact, and the terms by which it is found again."""

from dataclasses import dataclass

from bot.domain.facts import names
from bot.domain.facts.relations import ENDED, NAMED, RELATIONS
from bot.domain.transcript import day

EVERY_FACT = "*"  # Every fact is stored under this term.


@dataclass(frozen=True, slots=True)
class Fact:
    subject: str
    relation: str
    object: str
    time: float
    session: str
    message_id: int  # This message stated the fact.
    batch: tuple[int, ...]  # The model read these messages together, so erasing any of them erases the fact.
    superseded: bool = False
    subject_id: str = ""  # This is an author id, if the subject is known to be a member.
    aspect: str = ""  # The fact is about this thing of the member's, such as the "dog" of "my dog".
    number: int = 0  # It orders the facts of one message.
    external_id: str = ""
    speaker: str = ""
    hearsay: bool = False  # True if the fact is about a member, and somebody else said it.

    @property
    def node(self) -> str:
        """Identifies the subject: a member is the same under any name, and differs from a namesake."""
        return member_term(self.subject_id) if self.subject_id else name_term(self.subject)

    @property
    def topic(self) -> str:
        return f"{self.subject}'s {self.aspect}" if self.aspect else self.subject

    @property
    def claim(self) -> str:
        return f"{self.aspect} {self.relation} {self.object}".lstrip()

    @property
    def order(self) -> tuple[float, int, int]:
        return self.time, self.message_id, self.number

    @property
    def names_member(self) -> bool:
        return bool(self.subject_id) and self.relation == NAMED and not self.aspect

    def footnote(self, timezone: str) -> str:
        source = f", said by {self.speaker}" if self.hearsay else ""
        return f"{day(self.time, timezone)}{source}{', superseded' if self.superseded else ''}"


def member_term(author_id: str) -> str:
    return f"@{author_id}"


def name_term(name: str) -> str:
    return f"~{names.key(name)}"


def alias_term(name: str) -> str:
    """Finds the members who go by a name."""
    return f"={names.key(name)}"


def relation_term(node: str, relation: str, aspect: str = "") -> str:
    return f"{node}|{names.key(aspect)}|{relation}"


def lookups(node: str, fact: Fact) -> set[str]:
    """Returns the terms that a fact shares with those it supersedes: the same value, or a relation with only one."""
    single = fact.relation in RELATIONS and RELATIONS[fact.relation].single
    return {value_term(node, fact), *([relation_term(node, fact.relation, fact.aspect)] if single else [])}


def terms(fact: Fact) -> set[str]:
    found = {EVERY_FACT, fact.node, *lookups(fact.node, fact), relation_term(fact.node, fact.relation, fact.aspect)}
    if fact.subject_id:
        found.add(alias_term(fact.subject))
    if fact.names_member:
        found.add(alias_term(fact.object))
    return found.union(*(names.words(name) for name in (fact.subject, fact.aspect, fact.object)))


def value_term(node: str, fact: Fact) -> str:
    stated = fact.relation.removeprefix(ENDED)
    family = RELATIONS[stated].opposite if stated in RELATIONS else ""
    return f"{relation_term(node, family or stated, fact.aspect)}|{' '.join(names.words(fact.object))}"
