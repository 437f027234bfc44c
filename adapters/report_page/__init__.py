"""Writes a report as one HTML file, which runs no script and asks for nothing from outside."""

import base64
import hashlib
import re
from datetime import datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined

from adapters.charts import parts
from bot.compare.report import dollars
from bot.domain.report import Report
from bot.domain.text.strings import counted, printable


def page(report: Report) -> str:
    def when(time: float) -> str:
        moment = datetime.fromtimestamp(time, ZoneInfo(report.timezone))
        return f"{moment.day} {moment:%b %Y, %H:%M}"

    templates = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(counted=counted, dollars=dollars, duration=_duration, printable=printable, when=when)
    templates.filters["number"] = "{:,}".format
    templates.tests["web_address"] = re.compile(r"https?://[!-~]+", re.IGNORECASE | re.ASCII).fullmatch
    style = files(__name__).joinpath("page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return templates.get_template("page.html").render(report=report, chart=parts, style=style, digest=digest)


def _duration(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
