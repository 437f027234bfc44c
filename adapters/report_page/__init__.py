"""Writes a report as one HTML file, which runs no script and asks for nothing from outside."""

import base64
import hashlib
import re
from functools import partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from adapters.charts import parts
from bot.domain.report import Report
from bot.domain.text.strings import counted, printable
from bot.domain.transcript import minute
from bot.report.text import spell_period, spell_seconds
from bot.settings.prices import spell_cost


def page(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(counted=counted, duration=spell_seconds, period=spell_period, printable=printable)
    templates.filters.update(dollars=spell_cost, number="{:,}".format, when=partial(minute, timezone=report.timezone))
    templates.tests["web_address"] = re.compile(r"https?://[!-~]+", re.IGNORECASE | re.ASCII).fullmatch
    style = files(__name__).joinpath("page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return templates.get_template("page.html").render(report=report, chart=parts, style=style, digest=digest)
