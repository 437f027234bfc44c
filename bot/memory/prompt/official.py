"""Puts official answers before what a strategy chose, and keeps out what corrections overrule."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from bot.domain.links import without_links
from bot.domain.messages import Message
from bot.domain.official_answers import ANSWER
from bot.domain.transcript import cost
from bot.memory.corrections import Overruling, overruling
from bot.memory.official import whole_answers
from bot.memory.prompt.budget import shortened
from bot.memory.prompt.recalled import laid_out
from bot.memory.search.official import Official
from bot.memory.strategies.view import Memory, View

_SHOWN = 3  # A prompt holds at most so many official answers, besides corrections.
_FURTHER = 1 / 3  # Those after the first may fill this share of the limit.
_QUESTION = 100  # An official answer's question is shortened to so many tokens.
_TO_READ_A_FOLLOW_UP = 6  # messages
_TRIES = 3  # The room that an overruled message leaves may go to one that another correction overrules.


async def with_official(
    select: Callable[[View], Awaitable[Memory]], view: View, pinned: Sequence[Message], pointed_at: Sequence[Message],
    *, recalls: bool,
) -> tuple[Memory, Overruling]:  # fmt: skip
    """The prompt also holds `pinned` and `pointed_at`. Unless it `recalls`, only what it shows is corrected."""
    reader, rule = view.source.reader, Overruling()
    if not reader.reach.answers:
        return await select(view), rule
    found = await _found(view, pointed_at)
    first = [one.messages for one in found if one.matches and recalls][:_SHOWN]
    shown, derived, origins = dict.fromkeys([*pinned, *pointed_at]), "", {view.question.session}
    for _ in range(_TRIES):
        corrections = await whole_answers(reader, [one.session for one in (*rule.applied, *rule.beside)])
        official = await reader.confirmed(_fitted([rule.kept(rows) for rows in first], corrections, view))
        size, source = _size(official, view), replace(view.source, rule=rule)
        memory = await select(replace(view, source=source, tokens=view.tokens - size, room=view.room - size))
        shown |= dict.fromkeys([*memory.recent, *memory.recalled, *official])
        derived = "\n".join(filter(None, [derived, memory.summary, memory.facts]))
        origins.update(fact.session for fact in memory.fact_sources)
        before, text = _sessions(rule), view.question.text
        rule = await overruling(reader, text, list(shown), found, derived, origins)
        if not recalls:
            hiding = (
                one for one in rule.applied if any(map(Overruling([one]).hides, shown)) or one.claim.is_in(derived)
            )
            rule = replace(rule, applied=list(hiding))
        if _sessions(rule) == before:
            break
    recent, recalled = rule.kept(memory.recent), rule.kept([*official, *memory.recalled])
    summary, facts = rule.cleaned(memory.summary), rule.cleaned(memory.facts)
    return replace(memory, recent=recent, recalled=recalled, summary=summary, facts=facts), rule


async def _found(view: View, pointed_at: Sequence[Message]) -> list[Official]:
    source, reader = view.source, view.source.reader
    newest = [*await source.newest(view.tokens, _TO_READ_A_FOLLOW_UP), *pointed_at]
    if source.is_small_talk(newest):
        return []
    question = view.question._replace(text=without_links(view.question.text))
    return await reader.recall.official(question, reader.reach, newest, timezone=reader.timezone)


def _sessions(rule: Overruling) -> list[set[str]]:
    return [{one.session for one in corrections} for corrections in (rule.applied, rule.beside)]


def _fitted(
    matching: Iterable[Sequence[Message]], corrections: Mapping[str, Sequence[Message]], view: View
) -> list[Message]:
    """The first is shown whole if the limit can hold it. Room goes to corrections before it goes to further matches."""
    answers = {rows[-1].session: rows for rows in matching if rows and rows[-1].external_id == ANSWER}
    answers.update(corrections)
    needed = dict.fromkeys([*list(answers)[:1], *corrections])
    kept: list[Message] = []
    for session in sorted(answers, key=lambda session: session not in needed):
        *asked, answer = answers[session]
        question = [short for one in asked if (short := shortened(one, _QUESTION, view.count))]
        limit = view.tokens if session in needed else int(view.tokens * _FURTHER)
        if _size([*kept, *question, answer], view) <= limit:
            kept += [*question, answer]
        elif session in needed:
            over = _size([*kept, answer], view) - limit
            part = answer if over <= 0 else shortened(answer, cost(answer) - over - 8, view.count)
            kept += [part] if part and _size([*kept, part], view) <= limit else []
    return kept


def _size(rows: Sequence[Message], view: View) -> int:
    return laid_out(rows, {}, view.policy.timezone, view.count).tokens + 1 if rows else 0
