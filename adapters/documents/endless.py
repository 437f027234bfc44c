"""Notices links that go on without end, so that a reading stops early and can say why."""

import re
from collections import Counter
from itertools import islice

from yarl import URL

from adapters.documents.addresses import parse
from bot.domain.errors import InputError

_DEEPEST, _SAME_NAMES = 16, 3
_REPEATS = 300  # So many pages of a series may say the same but for their numbers.
_LINKS = 500  # So many of a page's links are looked at.
_NUMBER = re.compile(r"(?<!%)(?<!%\w)\d+")  # An escaped letter is no number.
_HREF = re.compile(rb"""href=["']?([^"'\s>]{1,300})""")


def nests(path: str) -> bool:
    """A relative link on a page that is served at any address makes ever longer paths."""
    names = [name for name in path.split("/") if name]
    return len(names) > _DEEPEST or max(Counter(names).values(), default=0) > _SAME_NAMES


def endless() -> InputError:
    return InputError("its links go on without end, as a calendar's do, so I stopped following them here")


class Series:
    """Counts the pages that differ only in their numbers, in address and text, and that lead to more such pages."""

    def __init__(self) -> None:
        self._seen, self._repeats = set[int](), Counter[str]()

    def has_no_end(self, url: URL) -> bool:
        return self._repeats[_pattern(url)] >= _REPEATS

    def count(self, url: URL, body: bytes) -> bool:
        """Returns whether the page repeats an earlier one of its series."""
        if (pattern := _pattern(url)) == url.raw_path:
            return False
        if (text := hash((pattern, body.translate(None, b"0123456789")))) not in self._seen:
            self._seen.add(text)
            return False
        links = (parse(found[1].decode(errors="replace"), url) for found in islice(_HREF.finditer(body), _LINKS))
        leads_on = any(link and link.raw_path != url.raw_path and _pattern(link) == pattern for link in links)
        self._repeats[pattern] += leads_on
        return leads_on


def _pattern(url: URL) -> str:
    return _NUMBER.sub("#", url.raw_path)
