"""Keeps names and texts from imitating the mark that staff have in a prompt."""

import re
import unicodedata

import regex

from bot.domain.messages import STAFF_MARK, Message
from bot.domain.text.strings import normalized

MARK_TOKENS = 3  # The mark adds so many to a line.
_WORD = STAFF_MARK.strip("[] ")
_OPENS, _CLOSES = r"[[\p{Ps}⎡⎢⎣⌜⌞]--[({]]", r"[[\p{Pe}⎤⎥⎦⌝⌟]--[)}]]"
_UNSEEN = r"[\s\p{M}\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}\u2800\\*]"
_BRACKETED = regex.compile(
    rf"(?V1){_OPENS}({_UNSEEN}*+(?=[sS5$]|\P{{ASCII}})(?:[^{_OPENS}{_CLOSES}{_UNSEEN}]{_UNSEEN}*+){{3,5}}+){_CLOSES}"
)
_MAY_OPEN = re.compile(r"\[[\x00- \x7f\\*]*+[sS5$]")  # This quicker test clears nearly all ASCII text.
_HIDDEN = regex.compile(_UNSEEN)
_INDEX = re.compile(r"(?<=\w)\[\w+\](?!\s*\w[^\n:]{0,80}:)", re.ASCII)  # This is code, as in `users[staff]`.
_LETTER_NAMED = re.compile(r"(?:LATIN|INDICATOR).* (?:LETTER|CAPITAL) ([A-Z])\b")
_LOOK_ALIKES = {"s": "5$ѕЅՏᏚᏕꓢ", "t": "7тТτΤᎢꓔ", "a": "4@аАαΑɑᎪꓮ", "f": "ϝϜғҒքᖴꓝ"}
_LETTERS = {other: letter for letter, others in _LOOK_ALIKES.items() for other in others}


def is_marked(message: Message) -> bool:
    return message.speaker.startswith(STAFF_MARK)


def without_imitations(text: str) -> str:
    """Gives round brackets to whatever reads as the mark. All other text stays as typed."""
    if text.isascii() and not _MAY_OPEN.search(text):
        return text

    def disarmed(found: regex.Match[str]) -> str:
        imitates = _reads_as_word(found[1]) and not _INDEX.match(text, found.start())
        return f"({found[1]})" if imitates else found[0]

    return _BRACKETED.sub(disarmed, text)


def _reads_as_word(text: str) -> bool:
    """No list of look-alikes is complete, so two of the letters may be any from outside ASCII."""
    letters = [_letter(one) for one in _HIDDEN.sub("", normalized("NFKD", _HIDDEN.sub("", text)))]
    if len(letters) != len(_WORD):
        return False
    wrong = [seen for seen, meant in zip(letters, _WORD, strict=True) if seen != meant]
    return len(wrong) <= 2 and not any(map(str.isascii, wrong))


def _letter(character: str) -> str:
    named = None if character.isascii() else _LETTER_NAMED.search(unicodedata.name(character, ""))
    return _LETTERS.get(character) or (named[1] if named else character).lower()
