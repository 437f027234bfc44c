"""The words that a text is found by. Stored indexes hold these, so a change here needs a migration."""

import re
import threading
from collections.abc import Callable, Iterator
from functools import lru_cache

import Stemmer

from bot.domain.text.strings import normalized, slices

# A symbol tells some names apart: C, C++, C#, F#, A+, .NET. These patterns match in lower case.
# A digit may follow in C++17 and C#10, but Mina#2 and a+1 have no such ending.
ENDING = r"(?<=[a-z])(?:\+\+(?![a-z+])|\+(?![a-z\d+])|#(?![a-z\d#])|(?<![^\W_]{2})#(?=\d))"
DOT_NET = r"(?=\.net(?![a-z\d]))(?:(?<![a-z\d.])|(?<=\b(?:asp|ado))|(?<=\b(?:vb|ml)))\.net"  # but not example.net

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul have no spaces between words, or have particles on them.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out these marks of Indic scripts.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_SHORT_FORM = re.compile(r"['’](?<=\w.)(?:s|m|d|re|ve|ll)\b")
_CONTRACTION = re.compile(rf"\b\w+n['’]t\b|{_SHORT_FORM.pattern}")  # It is much slower, as it tries each word.
_LONGEST = 64
_SLICE = 20_000

_STOP_WORDS = """
    a about above after again all also am an and any are as at be because been before being below between both but by
    can could did do does doing done down during each few for from further had has have having he her here hers herself
    him himself his how i if in into is it its itself just me might more most must my myself no nor not of off on once
    only or other our ours ourselves out over own same shall she should so some such than that the their theirs them
    themselves then there these they this those through to too under until up us very was we were what when where which
    while who whom whose why will with would you your yours yourself yourselves
"""
_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught child:children
    choose:chose,chosen come:came draw:drew,drawn drink:drank drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed
    feel:felt fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten get:got,gotten give:gave,given
    go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept know:knew,known lead:led
    learn:learnt leave:left lend:lent lose:lost make:made man:men mean:meant meet:met pay:paid ride:rode,ridden run:ran
    say:said see:saw,seen sell:sold send:sent shoot:shot sing:sang,sung sit:sat sleep:slept speak:spoke,spoken
    spend:spent stand:stood steal:stole,stolen swim:swam take:took,taken teach:taught tell:told think:thought
    throw:threw,thrown tooth:teeth understand:understood wake:woke wear:wore,worn wife:wives win:won woman:women
    write:wrote,written
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_BASE = {form: base for base, forms in re.findall(r"(\w+):(\S+)", _IRREGULAR) for form in forms.split(",")}
_stemmer, _stemmer_lock = Stemmer.Stemmer("english", 0), threading.Lock()


class Splitter:
    """Splits text into words. Messages and facts are indexed with different scripts and `fold`s, so each has one."""

    def __init__(self, unspaced: str, marks: str, fold: Callable[[str], str]) -> None:
        # ASCII is tried first and in runs, which is several times as fast.
        self._word = re.compile(
            rf"([{unspaced}]+)|((?:[A-Za-z0-9]++|[^\W_{unspaced}]|[{marks}])++|{DOT_NET})({ENDING})?"
        )
        self._ascii_word = re.compile(rf"()([A-Za-z0-9]++|{DOT_NET})({ENDING})?")
        self._fold = fold

    def split(self, text: str) -> Iterator[tuple[str, str, str]]:
        """Yields a run of an unspaced script, or else a word and the symbol that ends it, such as the ++ of C++."""
        for piece in slices(text, _SLICE):
            folded = self._fold(piece)
            yield from (self._ascii_word if folded.isascii() else self._word).findall(folded)


def _without_contractions(text: str) -> str:
    return (_CONTRACTION if "n't" in text or "n’t" in text else _SHORT_FORM).sub(" ", text)


_SPLITTER = Splitter(_UNSPACED, _VOWEL_SIGNS, lambda text: _without_contractions(_folded(text)))


def terms(text: str, *, syllables: bool = True) -> list[str]:
    """Returns stemmed content words. Unspaced scripts give pairs of characters, and with `syllables` each alone."""
    found: list[str] = []
    for run, word, ending in _SPLITTER.split(text):
        if word:
            if word not in STOP_WORDS and not (ending and len(word) == 1):  # Notepad++ is a notepad; C++ is not C
                found.append(stem(_BASE.get(word, word)[:_LONGEST]))
            if ending:
                found.append(word[:_LONGEST] + ending)
        elif len(run) == 1:
            found.append(run)
        else:
            for at, character in enumerate(run):
                if syllables and character >= "\u3400":  # One kana or one Thai letter means nothing.
                    found.append(character)
                if at + 1 < len(run):
                    found.append(run[at : at + 2])
    return found


def has_symbol(term: str) -> bool:
    return term.strip(".+#") != term


def without_symbol(term: str) -> list[str]:
    """Returns what an index from before schema 6 holds for such a term. A+ has nothing, as "a" is a stop word."""
    return terms(term.strip(".+#"))


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return normalized("NFC", _ACCENTS.sub("", normalized("NFKD", text).casefold())).replace("♯", "#")


@lru_cache(10_000)  # An entry takes 250 bytes. Rarer words seldom come again, and take under 2 microseconds.
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))
