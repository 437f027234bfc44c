"""What the report's chart for chat and the one on its page have in common."""

from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.domain.report import Report


class Part(NamedTuple):
    field: str
    name: str
    colour: str
    hatched: bool = False


# The parts differ in lightness and pattern too, for the colour-blind and for print.
PARTS = (
    Part("answered_by_people", "People", "#0b5394"),
    Part("answered_by_bot", "The bot", "#6cbcec"),
    Part("unanswered", "Unanswered", "#d55e00", hatched=True),
)


def dates(report: Report) -> str:
    zone = ZoneInfo(report.timezone)
    first, last = (datetime.fromtimestamp(time, zone).date() for time in (report.start, report.end - 0.001))
    start = f"{first:%b} {first.day}" + f", {first.year}" * (first.year != last.year)
    return f"{start} to " * (first != last) + f"{last:%b} {last.day}, {last.year}"


def average_before(report: Report) -> float:
    """Returns the questions that the period before had in the time of one whole bar."""
    bars, seconds = report.bars, report.end - report.start
    whole = (bars[-1].start - bars[0].start) / (len(bars) - 1) if len(bars) > 1 else seconds
    return report.before.questions * min(whole / seconds, 1) if report.before else 0


def axis_top(report: Report) -> int:
    """Returns a round number above every bar, whose half is round too."""
    most = max([average_before(report), *(bar.counts.questions for bar in report.bars)])
    tops: Iterator[int] = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10, 12, 16))
    return next(top for top in tops if top >= most)


def tick_label(tick: int) -> str:
    return f"{tick / 1000:g}k" if tick >= 1000 else str(tick)


def labelled(report: Report, characters: int) -> range:
    """Returns the bars that have room for a label, which must not stick out at either end."""
    width = len(report.bars) * (1 + max((len(bar.label) for bar in report.bars), default=0))
    step = max(1, -(-width // characters))
    return range(margin := (step - 1) // 2, len(report.bars) - margin, step)
