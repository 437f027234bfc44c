"""Tells the versions and translations of a page by their paths, and says which one to keep.

An edition is the part of a site under names such as `/en/latest/`, `/v1.2/`, `/docs/next/` or `/fr/`.
"""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from selectolax.lexbor import LexborHTMLParser

_CURRENT = ("", "stable", "latest", "current")
_UNRELEASED = ("next", "dev", "devel", "develop", "development", "main", "master", "nightly", "unstable", "beta")
_NUMBER = re.compile(r"(?:v|version-)?\d{1,4}(?:\.(?:\d{1,4}|x)){1,3}(?:[-.]?[a-z]+\.?\d*)?|v\d{1,3}|\d{1,2}")
_LANGUAGES = "ar|bg|bn|da|de|el|en|es|fa|fi|fr|he|hu|ja|ko|lv|nb|nl|pt|ro|ru|sk|sr|sv|th|tr|zh"
_ALSO_WORDS = "ca|cs|et|hi|hr|id|it|lt|ms|no|pl|sl|uk|vi"  # `/it/` may be about IT, and `/hr/` about staff.
_LANGUAGE = re.compile(rf"({_LANGUAGES}|{_ALSO_WORDS})([-_]([a-z]{{2}}|hans|hant|419))?")
# Below such a name, each number has a text of its own.
_HISTORY = re.compile(r"releas|change|news|whats-?new|blog|migrat|upgrad|histor|announce")
_DEPTH = 4
_SURE = 10  # An edition that shares this many paths with better ones repeats them, and is not compared page by page.
_GUESSES = 4
_ALIKE = 0.4  # Two versions of a page share at least this part of their words.
_COMPARED_BYTES = 256 << 10
_NOT_FOUND = re.compile(r"^404\b|^(page )?not found", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Path:
    whole: str
    edition: str  # The path goes this far with its last language or version.
    plain: str  # This is the path without them.
    language: str
    version: str

    @property
    def rest(self) -> str:
        return self.whole[len(self.edition) :]

    @property
    def base(self) -> str:
        return self.plain.removesuffix(self.rest)


@dataclass(frozen=True, slots=True)
class Outline:
    """Holds what two editions of a page are compared by."""

    heading: str
    language: str
    words: frozenset[str]

    @classmethod
    def of(cls, page: bytes) -> Self:
        tree = LexborHTMLParser(page[:_COMPARED_BYTES])
        tree.strip_tags(["script", "style", "nav", "footer"])
        main = tree.css_first("main, article, [role=main]") or tree.body
        title = (main and main.css_first("h1")) or tree.css_first("h1") or tree.css_first("title")
        language = (tree.root.attributes.get("lang") if tree.root else "") or ""
        words = frozenset((main.text(separator=" ") if main else "").lower().split()[:2000])
        return cls(" ".join(title.text().split()) if title else "", language.lower()[:2], words)


class Editions:
    def __init__(self, root: str, start: str) -> None:
        self._root = root
        self._home = self._split(start)
        self._editions: defaultdict[str, dict[str, Path]] = defaultdict(dict)  # by base
        self._existing: defaultdict[str, set[Path]] = defaultdict(set)  # by plain path
        self._repeated: defaultdict[str, set[str]] = defaultdict(set)  # by edition
        self._misses: defaultdict[tuple[str, str], float] = defaultdict(float)
        self.exists(start)

    def exists(self, whole: str) -> None:
        path = self._note(whole)
        self._existing[path.plain].add(path)

    def is_repeat(self, whole: str) -> bool:
        """Says, without a request, whether a better edition has the page."""
        path = self._note(whole)
        if not any(self._rank(other) < self._rank(path) for other in self._existing.get(path.plain, ())):
            return False
        self._repeated[path.edition].add(path.plain)
        return len(self._repeated[path.edition]) >= _SURE

    def better(self, whole: str) -> list[str]:
        """Returns the paths at which a better edition may have the page, the likeliest first."""
        path = self._note(whole)
        known = self._existing.get(path.plain, set())
        starts = (path.base, *self._editions[path.base]) if path.edition else ()
        guesses = (self._split(start + path.rest) for start in starts)
        others = known | {guess for guess in guesses if self._misses[path.edition, guess.edition] < _SURE}
        better = [other for other in others if self._rank(other) < self._rank(path)]
        better.sort(key=lambda other: (other not in known, self._rank(other)))
        return [other.whole for other in better[:_GUESSES]]

    def probed(self, whole: str, better: str, *, found: bool) -> None:
        """An edition in which no guess ever finds a page is soon not tried any more."""
        pair = self._split(whole).edition, self._split(better).edition
        self._misses[pair] = -math.inf if found else self._misses[pair] + 1

    def is_same(self, whole: str, page: Outline, better: str, its_page: Outline) -> bool:
        """A name can mislead, as `/next/` does in a manual about Next.js, so the pages must agree too."""
        path, other = self._split(whole), self._split(better)
        if _NOT_FOUND.search(its_page.heading):  # Some sites answer every address.
            return False
        if (path.language or "en") != (other.language or "en"):
            if page.language and its_page.language and page.language != its_page.language:
                return True
            if not re.fullmatch(_ALSO_WORDS, path.language):
                return True
        alike = len(page.words & its_page.words) >= _ALIKE * len(page.words | its_page.words)
        if not path.rest:  # `/1.2/` and `/1.3/` may be the notes on two releases.
            return page.heading == its_page.heading and alike
        # `/dev/setup` may be for developers, and `/2/intro` may begin a second chapter.
        is_surely_version = re.search(r"\d\.|v\d|latest|stable", path.version)
        same_heading = _without_numbers(page.heading) == _without_numbers(its_page.heading)
        return same_heading and bool(is_surely_version or alike)

    def _note(self, whole: str) -> Path:
        path = self._split(whole)
        if path.edition:
            self._editions[path.base].setdefault(path.edition, path)
        return path

    def _split(self, whole: str) -> Path:
        if not whole.startswith(self._root):
            return Path(whole, "", whole, "", "")
        *folders, name = whole[len(self._root) :].split("/")
        edition, walked, plain, language, version = "", self._root, self._root, "", ""
        for depth, folder in enumerate(folders):
            walked, word = f"{walked}{folder}/", folder.lower()
            is_number = _NUMBER.fullmatch(word) and (not word.isdigit() or plain == self._root)
            is_version = word in _CURRENT or word in _UNRELEASED or (is_number and not _HISTORY.search(plain.lower()))
            if depth < _DEPTH and not language and _LANGUAGE.fullmatch(word):
                edition, language = walked, word
            elif depth < _DEPTH and not version and is_version:
                edition, version = walked, word
            else:
                plain += f"{folder}/"
        return Path(whole, edition, plain + name, language, version)

    def _rank(self, path: Path) -> tuple[object, ...]:
        """The edition that the source leads to comes first, then English, then the newest release."""
        home, version = self._home, path.version
        numbers = tuple(-int(number) for number in re.findall(r"\d+", version)[:4])
        age = _CURRENT.index(version) if version in _CURRENT else len(_CURRENT) + (version in _UNRELEASED)
        language = (path.language != home.language, path.language[:2] not in ("", "en"), path.language)
        return *language, version != home.version, age, numbers, version


def _without_numbers(heading: str) -> list[str]:
    return [word for word in heading.lower().split() if not re.search(r"\d\.[\dx]|^\(?v\d", word)]
