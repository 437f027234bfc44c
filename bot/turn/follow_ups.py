"""Tells a follow-up for the bot from words to another person in the thread, who is seldom mentioned in due form.

In doubt it is a follow-up: a needless reply is seen, and a dropped question is not.
"""

import re
from collections.abc import Collection, Sequence

from bot.domain.messages import Said
from bot.domain.text.strings import QUESTION_MARKS

_READ = 400  # Only so many characters at each end are read, since nobody is addressed in the middle.
_CLAUSE = re.compile(rf"[^,.!:;\n，。！：、،{QUESTION_MARKS}]+")
_WORD = re.compile(r"[\w'’]+")
_SPACELESS = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]")  # Names take endings here.
_THANKS = (
    r"\b(?:thanks?(?: you)?(?: a lot| so much| very much| again)?|thx|ty|tysm|cheers|gracias|obrigad[oa]|valeu|merci"
    r"|danke|grazie|спасибо)\b|고마|고맙|감사|谢|謝|ありがと"
)
_ANY_THANKS = re.compile(_THANKS, re.IGNORECASE)
# These words go before and after a name that addresses its owner.
_BEFORE = re.compile(
    rf"(?:{_THANKS}|\b(?:hi|hey|hello|sorry|ok|okay|yes|agreed|good (?:idea|point|catch)|(?:fixed|solved|did) it|worked"
    r"|works|you're right))\s*$|@$",
    re.IGNORECASE,
)
_AFTER = re.compile(r"\s+(?:(?:can|could|would|will|do|did|are|have) )?you(?:'re)?\b", re.IGNORECASE)


def joined_at(thread: Sequence[Said], asker: str) -> float:
    """Returns when somebody else last wrote, if the bot has neither posted nor been mentioned since, or else 0."""
    for said in reversed(thread):
        if said.author.is_self or said.addressed:
            break
        if said.author.id != asker and not said.author.is_bot:
            return said.time if any(one.author.is_self for one in thread) else 0
    return 0


def is_for_another(text: str, names: Collection[str]) -> bool:
    """`names` are the thread's other people. Talk about one of them ("is Tom right?") is still for the bot."""
    text = text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}"
    worded = [words for name in names if (words := _WORD.findall(name[:100].casefold()))]
    parts = {part for words in worded for part in (words[0], words[-1]) if len(part) > 1}
    return any(_addresses(clause, parts) for clause in _CLAUSE.findall(text))


def _addresses(clause: str, names: Collection[str]) -> bool:
    if joined := [name for name in names if _SPACELESS.match(name) and name in clause]:
        return bool(_ANY_THANKS.search(clause)) or len(clause.strip()) <= len(max(joined, key=len)) + 1
    words = list(_WORD.finditer(clause))
    named = [word for word in words if word[0].casefold() in names]
    if not named:
        return False
    first = named[0]
    if len(named) == len(words) or _BEFORE.search(clause, max(first.start() - 30, 0), first.start()):
        return True
    # "Will you try again?" is no call for Will.
    return first is words[0] and first[0].casefold() != "will" and bool(_AFTER.match(clause, first.end()))
