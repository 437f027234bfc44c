"""Applies corrections and staff marks to a period's points. Both may change, so stored points hold neither."""

from dataclasses import replace

from bot.domain.messages import STAFF_MARK
from bot.domain.official_answers import ANSWER
from bot.domain.staff_mark import MARK_TOKENS, is_marked
from bot.domain.transcript import clipped, line
from bot.memory.api import Reader
from bot.memory.catch_up.period import Period
from bot.memory.catch_up.points import Point, PointTaker
from bot.memory.corrections import overruling

_ROW_TOKENS = 200  # A correction's question and its answer each get so many.


async def corrected(period: Period, reader: Reader, taker: PointTaker) -> Period:
    """Drops the points that only tell a wrong answer, and adds the corrections of what the period's points cite."""
    if not reader.reach.answers:
        return period
    rule = await overruling(reader, "", [one for point in period.points for one in point.cited])
    if not (corrections := [*rule.applied, *rule.beside]):
        return period
    points = [
        point
        for point in period.points
        if not (rule.hides(point.cited[0]) if point.kind == "message" else rule.cleaned(point.text) != point.text)
    ]
    rows = await reader.messages([row.id for one in corrections for row in one.rows])
    sources, lines = dict(period.sources), {row.id: line(row.speaker, row.text) for row in rows}
    for session in [row.session for row in rows if row.external_id == ANSWER]:
        held = [row for row in rows if row.session == session]
        *asked, answer = (clipped(" ".join(row.text.split()), _ROW_TOKENS, taker.count) for row in held)
        text = f"The official answer{''.join(f' to “{one}”' for one in asked)}, which corrects the chat: {answer}"
        points.append(taker.point(text, held[-1:], held[-1]))
        sources[session] = [row.id for row in held]
    labels = {**await reader.labels(rows), **period.labels}
    return replace(period, points=points, sources=sources, labels=labels, lines={**period.lines, **lines})


async def vouched(period: Period, reader: Reader) -> Period:
    """Marks the points that rest on the words of staff alone."""
    authors = {one.author_id: one for point in period.points for one in point.cited}
    staff = {one.author_id for one in await reader.vouched([*authors.values()]) if is_marked(one)}

    def marked(point: Point) -> Point:
        is_theirs = point.kind != "chunk" and all(one.author_id in staff for one in point.cited)
        if not is_theirs or point.text.startswith(STAFF_MARK):
            return point
        return point._replace(text=STAFF_MARK + point.text, tokens=point.tokens + MARK_TOKENS)

    return replace(period, points=list(map(marked, period.points))) if staff else period
