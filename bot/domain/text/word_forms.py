"""What a term shares with its other spellings and forms. Stored indexes hold these, so a change needs a migration.

A message is too short to tell its language, so a term gets its stem in each language of its script. Two words match
if any of their stems agree. English has its own stems in `terms`, and English messages get no others.
"""

import threading
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import regex
import Stemmer
from anyascii import anyascii

from bot.domain.text.terms import STOP_WORDS, has_symbol

_LATIN = "czech dutch finnish french german hungarian italian polish portuguese romanian spanish swedish turkish"
# Each stem comes from one series of steps. A stemmer runs twice, since an ending without accents may go in two parts.
_STEPS = {
    "LATIN": [f"ascii english {language} {language}" for language in _LATIN.split()],
    "CYRILLIC": ["russian russian", "ascii serbian"],
    "ARABIC": ["arabic arabic persian", "persian"],  # These two also unify the forms of a letter.
    "GREEK": ["greek"],
    "DEVANAGARI": ["hindi", "nepali"],
    "TAMIL": ["tamil"],
    "ARMENIAN": ["armenian"],
}
_SHORTEST, _LONGEST = 3, 7  # A stem has so many letters. The cut takes off the endings that no stemmer knows.
_MOST = 5000  # At most so many terms of one message get stems.
_ALSO_FOREIGN = "a all am an as be by can do for had has he her here i in is me no nor of on or so to up us was we will"
_ENGLISH = STOP_WORDS - set(_ALSO_FOREIGN.split())
_ACCENTED = regex.compile(r"(?![A-Za-z])\p{Latin}")
_lock = threading.Lock()


def to_index(text: str, terms: Sequence[str]) -> list[str]:
    """Returns the keys that a message is indexed under, besides its terms."""
    start = text[:1000]
    english = not _ENGLISH.isdisjoint(start.lower().split()) and (start.isascii() or not _ACCENTED.search(start))
    wanted = [term for term in terms if not term.isascii() or (not english and term.isalpha())]
    return [key for term in wanted[:_MOST] for key in _stems(term)]


def to_look_up(term: str) -> set[str]:
    """Returns the keys that find a term. An English message holds "hasło" as "haslo" if it was typed so."""
    return {term, *_stems(term), _ascii(term) if _script(term) in ("LATIN", "DIGIT") else term}


@lru_cache(10_000)
def _stems(term: str) -> tuple[str, ...]:
    """Each stem begins with a mark that no term has."""
    if (script := _script(term)) == "DIGIT":
        return (f"~{_ascii(term)}",)
    if has_symbol(term):  # C++ has no other forms.
        return ()
    with _lock:
        return tuple({f"~{_stem(term, steps)[:_LONGEST]}" for steps in _STEPS.get(script, ())})


def _stem(word: str, steps: str) -> str:
    """In Latin letters a long word keeps a longer stem, or another language's stemmer would join unrelated words."""
    least = min(len(word), max(len(word) - 4 if "ascii" in steps else 0, _SHORTEST), _LONGEST - 1)
    for step in steps.split():
        stem = _ascii(word) if step == "ascii" else _stemmer(step).stemWord(word)
        word = stem if len(stem) >= least else word
    return word


def _script(term: str) -> str:
    return "DIGIT" if any(map(str.isdecimal, term)) else unicodedata.name(term[0], "").partition(" ")[0]


def _ascii(word: str) -> str:
    return word if word.isascii() else "".join(filter(str.isalnum, anyascii(word).lower())) or word


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)
