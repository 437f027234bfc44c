"""Tells a follow-up for the bot from words to another person in the thread, who is seldom mentioned in due form."""

import re
from collections.abc import Collection

_READ = 400  # characters at each end of a message: nobody is addressed in the middle of a long one
_CLAUSE = re.compile(r"([^,.!?:;\n，。！？：、]+)([?？]?)")
_WORD = re.compile(r"[\w'’]+")
_SPACELESS = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]")  # names take endings in these
_THANKS = re.compile(
    r"\b(thanks?|thx|ty|tysm|cheers|gracias|obrigad[oa]|valeu|merci|danke|grazie|спасибо)\b|고마|고맙|감사|谢|謝|ありがと"
)
_SHORT_CLAUSE, _SHORT_MESSAGE = 3, 12  # words


def is_for_another(text: str, names: Collection[str], another_wrote_last: bool) -> bool:
    """`names`: of the other people in the thread. Asking about one of them ("is Tom right?") is still for the bot."""
    text = (text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}").casefold()
    parts = {part for name in names for part in _WORD.findall(name[:100].casefold()) if len(part) > 1}
    clauses = _CLAUSE.findall(text)
    if any(_addresses(clause, bool(asks), parts) for clause, asks in clauses):
        return True
    only_thanks = _THANKS.search(text) and not any(asks for _, asks in clauses) and len(text.split()) <= _SHORT_MESSAGE
    return another_wrote_last and bool(only_thanks)


def _addresses(clause: str, asks: bool, names: Collection[str]) -> bool:
    words = _WORD.findall(clause)
    joined = [name for name in names if _SPACELESS.match(name) and name in clause]
    if not (joined or any(word in names for word in words)):
        return False
    if _THANKS.search(clause) or all(word in names for word in words) or any(f"@{name}" in clause for name in names):
        return True
    short = len(clause.strip()) <= len(max(joined, key=len)) + 2 if joined else len(words) <= _SHORT_CLAUSE
    return short and not asks
