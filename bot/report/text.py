"""Writes a report as Markdown for chat, or as plain text for a terminal."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from bot.domain.report import Cost, Quote, Report
from bot.domain.text.strings import counted, excerpt, printable
from bot.domain.transcript import day, minute
from bot.settings.prices import spell_cost


class _Style(NamedTuple):
    heading: str
    link: str
    escape: Callable[[str, int], str]  # It also takes the most characters to show.


_MARKDOWN = _Style("**{}**", "[{}]({})", lambda text, length: excerpt(printable(text), length))
_PLAIN = _Style("\n{}", "{} {}", lambda text, _: " ".join(text.split()))


def spell_seconds(seconds: float) -> str:
    if seconds < 89.5:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 2 * 86_400 else f"{seconds / 86_400:.0f} days"


def spell_period(report: Report) -> str:
    start, end = minute(report.start, report.timezone), minute(report.end, report.timezone)
    if start.endswith("00:00") and end.endswith("00:00"):
        start, end = day(report.start, report.timezone), day(report.end - 1, report.timezone)
    return f"{start}{f' to {end}' * (end != start)} ({report.timezone})"


def spell_spending(cost: Cost) -> str:
    dollars = "price unknown" if cost.dollars is None else spell_cost(cost.dollars)
    return f"{counted(cost.tokens, 'token')} in {counted(cost.calls, 'call')}, {dollars}" if cost.calls else "nothing"


def as_text(report: Report) -> str:
    return printable("\n".join(_lines(report, _PLAIN, 50))).strip()


def as_markdown(report: Report, characters: int) -> str:
    """Shortens the lists until all fits. Discord counts an emoji as two characters."""
    for most in range(10, -1, -1):
        text = "\n".join(_lines(report, _MARKDOWN, most))
        if len(text.encode("utf-16-le")) <= 2 * characters:
            break
    return text


def _lines(report: Report, style: _Style, most: int) -> Iterator[str]:
    heading, now, few = style.heading.format, report.figures, (most + 1) // 2

    def where(quote: Quote) -> str:
        date = day(quote.time, report.timezone)
        channel = f"#{style.escape(quote.channel, 30)}, " * bool(quote.channel)
        return channel + (style.link.format(date, quote.link) if quote.link else date)

    yield heading(f"Report for {style.escape(spell_period(report), 99)}")
    yield from _figures(report)
    if now.unanswered:
        yield heading("Still waiting, newest first")
        yield from (f"- {where(one)}: {style.escape(one.text, 90)}" for one in report.waiting[:most])
        if more := now.unanswered - len(report.waiting[:most]):
            yield f"- {more:,} not shown"
    if report.rated_down:
        yield heading("Rated down")
        for rated in report.rated_down[:few]:
            votes = f"{rated.unhelpful:,} 👎 {rated.helpful:,} 👍" + ", corrected since" * rated.corrected
            yield f"- {votes}, {where(rated.answer)}: {style.escape(rated.answer.text, 70)}"
        if report.rated_down[few:]:
            yield "- More are not shown"
    if report.topics[:few]:
        yield heading("What to write next: often asked, and in no document or official answer")
        for topic in report.topics[:few]:
            example = f" (as in {where(topic.examples[0])})" if topic.examples else ""
            asked = f"{counted(topic.questions, 'question')}, {topic.unanswered:,} unanswered"
            yield f"- {style.escape(topic.name, 70)}: {asked}{example}"
    yield f"{heading('Cost:')} {spell_spending(report.cost)}."
    if report.failed_replies or report.lost.calls:
        failed = counted(report.failed_replies, "reply", "replies")
        yield f"The model's failures lost {failed}. Failed tries cost {spell_spending(report.lost)}."
    yield " ".join(report.notes)


def _figures(report: Report) -> Iterator[str]:
    now, before = report.figures, report.before

    def number(name: str) -> str:
        return f"{getattr(now, name):,}" + (f" (was {getattr(before, name):,})" if before else "")

    def wait(name: str) -> str:
        if (seconds := getattr(now, name)) is None:
            return ""
        earlier = getattr(before, name, None)
        return f", median wait {spell_seconds(seconds)}" + (
            "" if earlier is None else f" (was {spell_seconds(earlier)})"
        )

    yield f"Questions: {now.questions:,}" + (f" (was {before.questions:,} in the period before)" if before else "")
    yield f"- Answered by people: {number('answered_by_people')}{wait('median_seconds_people')}"
    yield f"- Answered by the bot: {number('answered_by_bot')}{wait('median_seconds_bot')}"
    yield f"- Unanswered: {number('unanswered')}"
    yield (
        f"The bot's answers: solved {number('solved')}, helpful {number('helpful')}, "
        f"unhelpful {number('unhelpful')}, hand-offs {number('hand_offs')}"
    )
