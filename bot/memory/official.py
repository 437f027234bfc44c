"""Reads official answers whole, and puts them in the place of what they overrule."""

from collections.abc import Collection, Sequence

from bot.domain.audience import ANY, Filter
from bot.domain.messages import Message
from bot.domain.official_answers import ANSWER
from bot.memory.api import Reader
from bot.memory.corrections import Overruling, overruling


async def whole_answers(reader: Reader, sessions: Collection[str]) -> dict[str, list[Message]]:
    """Returns the question, if it may be read, and the answer of each official answer whose answer may be."""
    held = await reader.store.official_answers.at(list(sessions)) if sessions else []
    rows = await reader.messages([row.id for one in held for row in (one.question, one.answer) if row])
    answered = {row.session for row in rows if row.external_id == ANSWER}
    return {session: [row for row in rows if row.session == session] for session in sessions if session in answered}


async def corrected(
    reader: Reader, messages: Sequence[Message], question: Message | None = None, only: Filter = ANY
) -> list[Message]:
    """Corrects the result of a look-up. Each official answer is whole, and those that match come first."""
    if not (reach := reader.reach).answers:
        return list(messages)
    text = question.text.strip() if question else ""
    official = await reader.recall.official(question, reach, timezone=reader.timezone) if question and text else []
    matching = [one.answer for one in official if one.matches]
    rule = await overruling(reader, text, [*matching, *messages], official)
    first = [one for one in matching if passes(one, only)]
    first += [one.rows[-1] for one in rule.applied if any(map(Overruling([one]).hides, messages))]
    found = [*first, *rule.kept(messages), *(one.rows[-1] for one in rule.beside)]
    pools = tuple(f"{pool}:" for pool in reach.answers)
    sessions = {one.session for one in found if one.session.startswith(pools)}
    whole = await whole_answers(reader, sessions)
    # A wrong reply may have cited an official answer.
    shown = {session: rows for session, rows in whole.items() if not any(map(rule.hides, rows))}
    kept = (shown.get(one.session, []) if one.session in sessions else [one] for one in found)
    return list(dict.fromkeys(row for rows in kept for row in rows))


def passes(message: Message, only: Filter) -> bool:
    return only.since <= message.time < only.until and (only.author_ids is None or message.author_id in only.author_ids)
