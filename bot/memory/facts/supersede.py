"""Tells which facts still hold, and which member each is about."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bot.domain.facts import names
from bot.domain.facts.fact import Fact, lookups, member_term, name_term, value_term


def by_subject(facts: Iterable[Fact]) -> list[list[Fact]]:
    """Groups come in the order of their first facts, each with what still holds first."""
    groups: dict[str, list[Fact]] = {}
    for fact in facts:
        groups.setdefault(fact.node, []).append(fact)
    return [sorted(group, key=lambda fact: fact.superseded) for group in groups.values()]


def members_by_name(facts: Iterable[Fact]) -> dict[str, str]:
    """Maps each name that only one member goes by to that member's id."""
    claims: dict[str, set[str]] = {}
    for fact in facts:
        if fact.subject_id:
            for name in (fact.subject, fact.object) if fact.names_member else (fact.subject,):
                claims.setdefault(name_term(name), set()).add(fact.subject_id)
            if "#" in fact.subject:  # There is a namesake, even if no fact is about them.
                claims[name_term(fact.subject)].add("")
    members: dict[str, str] = {}
    for term, ids in claims.items():
        # Lines that were imported without ids have their author's name for one.
        stand_ins = {author_id for author_id in ids if name_term(author_id) == term}
        if len(real := ids - stand_ins or stand_ins) == 1 and "" not in real:
            members |= dict.fromkeys([term, *map(member_term, stand_ins - real)], next(iter(real)))
    return members


def settle(facts: Iterable[Fact]) -> list[Fact]:
    """Returns each statement once, newest first, and marks the outdated. Only the given facts can supersede one."""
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
        if (statement := (value_term(fact.node, fact), fact.relation)) not in stated:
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
    batch = tuple(sorted({*fact.batch, *introduction.batch}))  # It now quotes that message too.
    return replace(fact, subject=f"{label} ({introduction.object})", batch=batch)
