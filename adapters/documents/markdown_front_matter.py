"""Reads the fields above a Markdown page."""

import re
from contextlib import suppress
from datetime import UTC

from dateutil.parser import isoparse

_BLOCK = re.compile(r"\s*+(---|\+\+\+)[ \t]*+\n((?:.*+\n)*?)(?:\1|\.\.\.)[ \t]*+(?:\n|\Z)")
_UNCLOSED = re.compile(r"\s*+(---)[ \t]*+\n((?:[a-z_]++:.*+\n)++)")
_FIELD = re.compile(r"^([\w.-]++)[ \t]*+[:=](.*+(?:\n[ \t]++\S.*+)*+)", re.MULTILINE)
_YAML_LINE = re.compile(r"""[\w."'-]++(?: \w++)?[ \t]*+[:=]|[\s#\[\]}-]|$""")
_DATES = ("last_update", "last_updated", "last_modified_at", "lastmod", "updated", "date")


def front_matter(text: str) -> tuple[dict[str, str], str]:
    """Returns the fields and the rest. It reads line by line, as YAML's parser refuses `title: Setup: Linux`."""
    found = _BLOCK.match(text)
    # A page may also begin with a horizontal rule, and have another further down.
    if not found or not _FIELD.search(found[2]) or not all(map(_YAML_LINE.match, found[2].split("\n"))):
        found = _UNCLOSED.match(text)
    if not found:
        return {}, text
    return {name.lower(): _value(value) for name, value in _FIELD.findall(found[2])}, text[found.end() :]


def written(fields: dict[str, str]) -> float:
    for name in _DATES:
        if day := re.search(r"\d{4}-\d\d-\d\d", fields.get(name, "")):
            with suppress(ValueError):
                return max(isoparse(day[0]).replace(hour=12, tzinfo=UTC).timestamp(), 0)
    return 0


def _value(text: str) -> str:
    text = " ".join(re.sub(r"^\s*+[>|][+-]?\n", "", text).split())
    if quoted := re.fullmatch(r"""(["'])(.*)\1(?: #[^"']*+)?""", text):
        return quoted[2].replace("''", "'").replace('\\"', '"')
    return text.partition(" # ")[0]
