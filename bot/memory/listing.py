"""Finds the messages that `search` lists, and the facts that `facts` lists."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.audience import Filter
from bot.domain.conversations import is_document, is_official
from bot.domain.facts.fact import Fact
from bot.domain.messages import Message
from bot.domain.official_answers import ANSWER
from bot.domain.places import Place
from bot.memory import pointers
from bot.memory.api import Reader
from bot.memory.corrections import overruling
from bot.memory.facts.lookup import facts_around, newest_facts
from bot.memory.official import corrected, passes


@dataclass(frozen=True, slots=True)
class Match:
    message: Message
    place: Place
    answer: "Match | None" = None


async def find_matches(reader: Reader, question: Message, limit: int, only: Filter) -> list[Match]:
    """Official answers come first, then notes. A question with no words gets the newest messages."""
    found: list[tuple[Message, Message | None]]
    if question.text.strip():
        found = [(note, None) for note in await reader.notes(question, reader.reach.pools) if passes(note, only)]
        reach = (reader if only.author_ids is None else reader.without_documents()).reach
        pairs = await reader.recall.answered(question, reach, timezone=reader.timezone, limit=limit, only=only)
        found += _one_for_each_section(pairs, only)
    else:
        found = [(message, None) for message in await pointers.newest(reader.store, reader.reach, only, limit)]
    doubted = await reader.doubted([one.id for pair in found for one in pair if one])
    found = [(one, None if two and two.id in doubted else two) for one, two in found if one.id not in doubted]
    if reader.reach.answers:
        found = _paired(await corrected(reader, [one for pair in found for one in pair if one], question, only), found)
    places = await reader.store.history.places([one.session for pair in found for one in pair if one])
    answers = {answer.id for _, answer in found if answer}  # Each is shown only once.
    return [
        Match(message, places[message.session], answer and Match(answer, places[answer.session]))
        for message, answer in found
        if answer or message.id not in answers
    ][:limit]


def _one_for_each_section(
    pairs: Sequence[tuple[Message, Message | None]], only: Filter
) -> list[tuple[Message, Message | None]]:
    """A page's section is listed once, and nothing answers it."""
    found: dict[object, tuple[Message, Message | None]] = {}
    for one, answer in pairs:
        if not is_document(one):
            found[one.id] = one, answer
        elif passes(one, only):
            found.setdefault(one.text.partition("\n")[0], (one, None))
    return list(found.values())


def _paired(
    shown: Sequence[Message], pairs: Sequence[tuple[Message, Message | None]]
) -> list[tuple[Message, Message | None]]:
    """Pairs each message again with its answer, if that is still shown, and each official answer with its question."""
    official = {one.session: one for one in shown if is_official(one) and one.external_id == ANSWER}
    answers, found = {one.id: two for one, two in pairs}, list[tuple[Message, Message | None]]()
    for one in shown:
        if answer := official.get(one.session):
            found.append((one, None if one is answer else answer))
        elif one.id in answers:
            found.append((one, answers[one.id] if answers[one.id] in shown else None))
    return found


async def find_facts(reader: Reader, name: str, asker_id: str, limit: int) -> list[Fact]:
    """Returns the facts around a name or, without one, the newest."""
    store, reach = reader.store, reader.reach
    found = await (facts_around(store, reach, name, asker_id) if name else newest_facts(store, reach, limit))
    claims, sessions = "\n".join(fact.claim for fact in found), {fact.session for fact in found}
    rule = await overruling(reader, name, (), derived=claims, derived_from=sessions)
    wrong = [one.claim for one in (*rule.applied, *rule.beside)]
    return await reader.confirmed_facts([fact for fact in found if not any(one.is_in(fact.claim) for one in wrong)])
