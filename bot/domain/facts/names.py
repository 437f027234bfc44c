"""Compares names with chat text, whatever their case, endings or script."""

import re

from bot.domain.text.strings import distinct, normalized
from bot.domain.text.terms import Splitter, stem

# These scripts have no spaces between words, or have particles on them, so pairs of characters are matched.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_CONTRACTION = re.compile(r"(?<=\w)['’](s|m|re|ve|ll|d)\b")
_SPLITTER = Splitter(_UNSPACED, "\u0300-\u036f\u0900-\u0dff", lambda text: _CONTRACTION.sub("", _folded(text)))
_FILLER = frozenset(
    """a an the of in on at to for from by with about and or but is are am was were be been do does did has have had
    i me my mine myself we our you your he him his she her it its they them their this that these those there here
    what where when who whom which why how not no yes so if as just now tell know please something someone""".split()  # noqa: SIM905
)
_ARTICLE = re.compile(r"^(the|an?) ")
_SELF = re.compile(r"i|me|myself|speaker|user|나|나는|내가|저|저는|제가|私|僕|俺|わたし|我|yo|je|ich|eu|я")
_OWNED = re.compile(
    r"(?:(?:my|내|제|나의|저의|mi|mon|ma|mes|meine?|meu|minha) |私の|僕の|俺の|我的)(.+)", re.IGNORECASE
)
_FIRST_PERSON = re.compile(
    r"\b(i|me|my|mine|myself|(나|저)(는|도|를|의|한테|에게|에)?|난|전|내|내가|제|제가|yo|mi|je|mon|ich|meine?|я)\b"
    r"|私|僕|俺|わたし|我(?![们々])"
)


def key(name: str) -> str:
    """Two spellings of one name have the same key. Namesakes' numbers are left out."""
    return _ARTICLE.sub("", re.sub(r" ?#\d+$", "", " ".join(_folded(name).split())))


def words(name: str, *, filler: bool = False) -> list[str]:
    """Returns the stems and character pairs of a name, in order."""
    found: list[str] = []
    for run, word, ending in _SPLITTER.split(name):
        if run:
            found += [run[start : start + 2] for start in range(max(1, len(run) - 1))]
        elif ending:
            found.append(word[:40] + ending)
        elif filler or word not in _FILLER:
            found.append(stem(word[:40]))
    return distinct(found)


def words_in(text: str, *, filler: bool = False) -> list[str]:
    """Returns all that the `words` of a name in this text could be. In some scripts one character is a name."""
    found = words(text, filler=filler)
    characters = "".join(distinct("".join(found)))
    return distinct([*found, *re.findall(f"[{_UNSPACED}]", characters)])


def is_self(name: str) -> bool:
    return bool(_SELF.fullmatch(key(name)))


def owned(name: str) -> str:
    """Returns the "dog" of "my dog", and "" for any other name."""
    match = _OWNED.fullmatch(name)
    return match[1] if match else ""


def in_first_person(text: str) -> bool:
    return bool(_FIRST_PERSON.search(_folded(text)))


def _folded(text: str) -> str:
    return normalized("NFKC", text).casefold().replace("♯", "#")
