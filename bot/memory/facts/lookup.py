"""Finds the facts that bear on a message. Every look-up is by index and has a limit, however long the history."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.domain.audience import Reach
from bot.domain.facts import names
from bot.domain.facts.fact import EVERY_FACT, Fact, alias_term, lookups, member_term, name_term, relation_term
from bot.domain.facts.relations import ENDED, NAMED, RELATIONS
from bot.domain.messages import Message
from bot.memory.facts.supersede import members_by_name, settle
from storage.store import Store

MOST_FACTS = 100
_CHARACTERS = 2_000  # So many are read from each end of a long message.
_WORDS = 48  # So many are looked up from each end of a message.
_EACH = 20  # So many of the newest facts are read for one word or subject.
_SEEDS = 300  # So many facts are read for all words together.
_SUBJECTS = 3  # Their relations are each looked up, so that an old but standing fact is not crowded out.
_HOPS = 8  # The subjects and objects of so many of the best facts are looked up in turn.
_EARLIER = 3  # A follow-up may refer to so many messages.
_CUES = {
    name: frozenset([*names.words(f"{name} {relation.synonyms}"), *names.words(relation.cues, filler=True)])
    for name, relation in RELATIONS.items()
}


@dataclass(frozen=True, slots=True)
class _Focus:
    """It holds what a question is about, each with a weight up to 1."""

    words: dict[str, float]
    members: dict[str, float]  # by author id
    cued: dict[str, int]  # It counts for each relation the words that suggest it.

    def naming(self, name: str) -> float:
        """A whole name counts most, but "Mina" also means "Mina Kim"."""
        weights = [self.words.get(word, 0.0) for word in names.words(name)]
        return (max(weights) + sum(weights) / len(weights)) / 2 if weights else 0.0

    def subject(self, fact: Fact) -> float:
        return max(self.members.get(fact.subject_id, 0.0), self.naming(fact.subject))

    def score(self, fact: Fact) -> float:
        value = 0.0 if fact.names_member else self.naming(fact.object)  # A member's name is in the subject too.
        named = self.subject(fact) + self.naming(fact.aspect) + 0.9 * value
        return named * (1 + 0.4 * min(self.cued.get(fact.relation.removeprefix(ENDED), 0), 2))


async def facts_about(store: Store, reach: Reach, question: Message, newest: Sequence[Message]) -> list[Fact]:
    """The most relevant come first. The last messages count for less, and make "where does she work?" answerable."""
    earlier = [message for message in newest if message.id != question.id][-_EARLIER:]
    texts = [(m.text, (m.author_id, m.speaker) if m.role == "user" else ()) for m in (question, *reversed(earlier))]
    return await _facts_for(store, reach, _focus(texts))


async def facts_around(store: Store, reach: Reach, name: str, asker_id: str) -> list[Fact]:
    return await _facts_for(store, reach, _focus([(name, (asker_id,))]))


async def newest_facts(store: Store, reach: Reach, limit: int) -> list[Fact]:
    return await _settled(store, reach, await store.facts.find(reach, {EVERY_FACT: limit}))


def _focus(texts: Sequence[tuple[str, Sequence[str]]]) -> _Focus:
    """The question's text comes first. Each has its author's ids, as an import may have used a name for one."""
    words: dict[str, float] = {}
    members: dict[str, float] = {}
    for age, (whole, author_ids) in enumerate(texts):
        text = whole if len(whole) <= _CHARACTERS else f"{whole[:_CHARACTERS]} {whole[-_CHARACTERS:]}"
        weight, most = (0.4 / age, _WORDS // 4) if age else (1.0, _WORDS)
        found = names.words_in(text)
        for word in (*found[:most], *found[-most:]):
            words.setdefault(word, weight)
        if names.in_first_person(text):
            members = dict.fromkeys(author_ids, weight) | members
    asked = set(names.words_in(texts[0][0][-_CHARACTERS:], filler=True))
    return _Focus(words, members, {name: len(cues & asked) for name, cues in _CUES.items() if cues & asked})


async def _facts_for(store: Store, reach: Reach, focus: _Focus) -> list[Fact]:
    terms = dict.fromkeys(focus.words, min(_EACH, 2 + _SEEDS // (1 + len(focus.words))))
    terms |= dict.fromkeys(map(member_term, focus.members), _EACH)
    terms |= {alias_term(word): 2 for word in focus.words}
    if not (found := await store.facts.find(reach, terms)):
        return []
    best = sorted(settle(found), key=focus.score, reverse=True)
    found += await store.facts.find(reach, _nearby(focus, best))
    best = sorted(settle(found), key=focus.score, reverse=True)
    direct = [fact for fact in best if focus.score(fact)][:MOST_FACTS]
    linked = _linked(direct, best)[: MOST_FACTS // 4]
    chosen = {fact.order for fact in (*direct, *linked)}
    facts = await _settled(store, reach, [fact for fact in found if fact.order in chosen])
    return sorted(facts, key=lambda fact: -focus.score(fact) * (0.5 if fact.superseded else 1))[:MOST_FACTS]


def _nearby(focus: _Focus, best: Sequence[Fact]) -> dict[str, int]:
    """Returns terms for more about the subjects that are named, and for one hop from them."""
    terms: dict[str, int] = {}
    for node in list(dict.fromkeys(fact.node for fact in best if focus.subject(fact)))[:_SUBJECTS]:
        terms[node] = _EACH
        terms |= {relation_term(node, name): 2 for name, relation in RELATIONS.items() if relation.single}
        terms |= {relation_term(node, name): _EACH for name in focus.cued}
    for fact in best[:_HOPS]:
        for term in (name_term(fact.object), alias_term(fact.object), fact.node):
            terms.setdefault(term, _EACH // 2)
    return terms


def _linked(direct: Sequence[Fact], facts: Sequence[Fact]) -> list[Fact]:
    members = members_by_name(facts)
    ends = {end for fact in direct[:_HOPS] if not fact.superseded for end in (fact.node, name_term(fact.object))}
    ends |= {member_term(members[end]) for end in ends if end in members}
    return [fact for fact in facts if fact.node in ends and fact not in direct]


async def _settled(store: Store, reach: Reach, facts: Sequence[Fact]) -> list[Fact]:
    """Adds whatever in reach supersedes the facts, under any of their subjects' names."""
    if not facts:
        return []
    who = {alias_term(fact.subject): _EACH // 2 for fact in facts if fact.subject_id in ("", fact.subject)}
    who |= {term: 1 for fact in facts if fact.subject_id for term in (fact.node, relation_term(fact.node, NAMED))}
    who |= {member_term(fact.subject): 1 for fact in facts if fact.subject_id}
    known = [*facts, *await store.facts.find(reach, who)]
    aliases = _aliases(known)
    kept, unchecked = {fact.order: fact for fact in facts}, facts
    for _ in range(2):  # What supersedes a fact may itself have ended.
        wanted = {term for f in unchecked for node in aliases.get(f.node, [f.node]) for term in lookups(node, f)}
        rivals = await store.facts.find(reach, dict.fromkeys(sorted(wanted), 1))
        if not (unchecked := [fact for fact in rivals if fact.order not in kept]):
            break
        kept |= {fact.order: fact for fact in unchecked}
    return [fact for fact in settle([*known, *kept.values()]) if fact.order in kept]


def _aliases(facts: Iterable[Fact]) -> dict[str, list[str]]:
    """Maps a member's id, and each name of theirs, to all of these."""
    groups: dict[str, list[str]] = {}
    for term, author_id in members_by_name(facts).items():
        groups.setdefault(author_id, [member_term(author_id)]).append(term)
    return {node: group for group in groups.values() for node in group}
