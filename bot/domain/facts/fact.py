"""Facts: how each is found again, and which of them still hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from bot.domain.facts import names
from bot.domain.facts.relations import ENDED, NAMED, RELATIONS
from bot.domain.transcript import day

EVERY_FACT = "*"  # a term that finds them all


@dataclass(frozen=True, slots=True)
class Fact:
    subject: str
    relation: str
    object: str
    time: float
    session: str
    message_id: int  # the message that stated it
    batch: tuple[int, ...]  # all messages that the model read with that one: erasing any of them erases the fact
    superseded: bool = False
    subject_id: str = ""  # an author id, if the subject is known to be a member
    aspect: str = ""  # something of that member's which the fact is about: the "dog" of "my dog"
    number: int = 0  # its place among the facts of its message
    external_id: str = ""  # of its message
    speaker: str = ""  # who said it
    hearsay: bool = False  # it is about a member, and somebody else said it

    @property
    def node(self) -> str:
        """Its subject's identity: a member is the same under any name, and no namesake."""
        return member_term(self.subject_id) if self.subject_id else name_term(self.subject)

    @property
    def topic(self) -> str:
        return f"{self.subject}'s {self.aspect}" if self.aspect else self.subject

    @property
    def claim(self) -> str:
        """What it says of its subject."""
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
    """The terms that a fact shares with those that it supersedes: the same value, or a relation with only one."""
    single = fact.relation in RELATIONS and RELATIONS[fact.relation].single
    return {_value_term(node, fact), *([relation_term(node, fact.relation, fact.aspect)] if single else [])}


def terms(fact: Fact) -> set[str]:
    """All that a fact is stored under."""
    found = {EVERY_FACT, fact.node, *lookups(fact.node, fact), relation_term(fact.node, fact.relation, fact.aspect)}
    if fact.subject_id:
        found.add(alias_term(fact.subject))
    if fact.names_member:
        found.add(alias_term(fact.object))
    return found.union(*(names.words(name) for name in (fact.subject, fact.aspect, fact.object)))


def by_subject(facts: Iterable[Fact]) -> list[list[Fact]]:
    """Groups in the order of their first facts, each with what still holds first."""
    groups: dict[str, list[Fact]] = {}
    for fact in facts:
        groups.setdefault(fact.node, []).append(fact)
    return [sorted(group, key=lambda fact: fact.superseded) for group in groups.values()]


def members_by_name(facts: Iterable[Fact]) -> dict[str, str]:
    """Author ids by the other nodes that mean them: names that only one member goes by."""
    claims: dict[str, set[str]] = {}
    for fact in facts:
        if fact.subject_id:
            for name in (fact.subject, fact.object) if fact.names_member else (fact.subject,):
                claims.setdefault(name_term(name), set()).add(fact.subject_id)
            if "#" in fact.subject:  # there is a namesake, even if no fact is about them
                claims[name_term(fact.subject)].add("")
    members: dict[str, str] = {}
    for term, ids in claims.items():
        # Lines that were imported without ids have their author's name for one.
        stand_ins = {author_id for author_id in ids if name_term(author_id) == term}
        if len(real := ids - stand_ins or stand_ins) == 1 and "" not in real:
            members |= dict.fromkeys([term, *map(member_term, stand_ins - real)], next(iter(real)))
    return members


def settle(facts: Iterable[Fact]) -> list[Fact]:
    """Newest first, each statement once, with one name for each member and the outdated ones marked.

    Only the given facts count, so one that is erased or out of reach supersedes nothing.
    """
    facts = sorted(facts, key=lambda fact: fact.order, reverse=True)
    members = members_by_name(facts)
    labels = {fact.subject_id: fact.subject for fact in reversed(facts) if fact.subject_id}
    introductions = {fact.subject_id: fact for fact in reversed(facts) if fact.names_member}
    settled: list[Fact] = []
    decided: set[str] = set()
    stated: set[tuple[str, str]] = set()
    for fact in facts:
        if fact.node in members:
            fact = replace(fact, subject_id=members[fact.node], hearsay=fact.speaker != labels[members[fact.node]])
        if (statement := (_value_term(fact.node, fact), fact.relation)) not in stated:
            stated.add(statement)
            outdated = not decided.isdisjoint(lookups(fact.node, fact))
            settled.append(_labelled(replace(fact, superseded=outdated), labels, introductions))
            decided |= lookups(fact.node, fact)
    return settled


def _labelled(fact: Fact, labels: Mapping[str, str], introductions: Mapping[str, Fact]) -> Fact:
    if not fact.subject_id:
        return fact
    label, introduction = labels[fact.subject_id], introductions.get(fact.subject_id)
    if introduction is None or set(names.words(introduction.object)) <= set(names.words(label)):
        return replace(fact, subject=label)
    batch = tuple(sorted({*fact.batch, *introduction.batch}))  # it now quotes that message too
    return replace(fact, subject=f"{label} ({introduction.object})", batch=batch)


def _value_term(node: str, fact: Fact) -> str:
    stated = fact.relation.removeprefix(ENDED)
    family = RELATIONS[stated].opposite if stated in RELATIONS else ""
    return f"{relation_term(node, family or stated, fact.aspect)}|{' '.join(names.words(fact.object))}"
