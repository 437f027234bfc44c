"""`backscroll report`: prints a server's report, or writes it as a page."""

import argparse
import json
import sys
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from adapters.report_page import page
from bot.app import open_app
from bot.core import Core
from bot.domain.audience import Filter
from bot.domain.errors import InputError
from bot.domain.places import Place, parse_session
from bot.domain.report import Figures, Report
from bot.domain.text.strings import printable
from bot.forgetting.open_reader import open_reader
from bot.memory.periods import bounds
from bot.report.report import make_report, over
from bot.report.text import as_text
from bot.settings.environment import Config


async def main(arguments: argparse.Namespace, config: Config) -> int:
    place = parse_session(arguments.session)
    if arguments.html is not None and Path(arguments.html).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html takes a file name that ends in .html; got {arguments.html[:200]!r}")
    async with open_app(config, exact_tokens=False) as app:
        report = await _report(app.core, place, arguments.since)
    if arguments.html:
        try:
            Path(arguments.html).write_text(page(report), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {arguments.html}: {error.strerror}") from None
        print(printable(f"Wrote {arguments.html}."), file=sys.stderr)
    if arguments.json:
        print(json.dumps(_as_json(report)))  # It is all ASCII, so nothing in it drives a terminal.
    elif not arguments.html:
        print(as_text(report))
    return 0


async def _report(core: Core, place: Place, since: str) -> Report:
    state = await core.store.turns.session_state(place)
    policy, now = core.policy(state.place, state.settings), core.clock()
    start, end = bounds({"since": since}, now, policy.timezone)
    if max(start, 0) >= min(end, now):
        raise InputError(f"--since must start in the past, as in 30d or 2026-05-08; got {since[:60]!r}")
    channels = [one for one in await core.store.sessions.channels(place.server) if one not in state.unchecked]
    if not channels:
        print(printable(f"The database holds no channel of {place.server}."), file=sys.stderr)
    reader = over(await open_reader(core, state, policy), channels)
    knowledge = tuple(pool for pool in state.knowledge if Place(pool).owner in (place.server, *reader.reach.pools))
    names = {one: one.rpartition(":")[2] for one in channels if place.kind.local}
    reader = replace(reader, reach=replace(reader.reach, knowledge=knowledge, names=names))
    return await make_report(core, reader, Filter(since=max(start, 0), until=end), "", None)


def _as_json(report: Report) -> dict[str, Any]:
    zone = ZoneInfo(report.timezone)

    def with_dates(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {
            key: datetime.fromtimestamp(value, zone).isoformat(timespec="seconds")
            if key in ("start", "end", "time")
            else value
            for key, value in fields
        }

    def figures(one: Figures) -> dict[str, Any]:
        return {"questions": one.questions, **asdict(one)}

    rest = asdict(report, dict_factory=with_dates)
    del rest["figures"]
    return figures(report.figures) | rest | {"before": report.before and figures(report.before)}
