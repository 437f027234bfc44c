"""What kind of text a message is, as one number that is stored with its terms. A change here needs a migration."""

import re

from bot.domain.text.strings import QUESTION_MARK

_ASKING = "who|whom|whose|what|when|where|which|why|how"
_PATTERNS = {
    "asks": rf"(?i){QUESTION_MARK}\W*$|^(?:{_ASKING}|remind me|tell me)\b[^.!:]*$",
    "has question": QUESTION_MARK,
    "exclaims": r"[!！]",
    "has digit": r"\d",
    "has name": r"[a-z] [A-Z][a-z]",
    "quotes": r"[\"“「`]",
    "past tense": r"\w\wed\b",
}
_WORDS = {
    "I": "i we",
    "my": "my our mine",
    "you": "you your u",
    "they": "he she him her his they them their",
    "it": "it that this",
}
NAMES = (*_PATTERNS, *_WORDS)
ASKS = 1 << NAMES.index("asks")
HAS_QUESTION = 1 << NAMES.index("has question")
# Rows from earlier releases have other bits set below these two. Nothing reads them.
BY_BOT = 1 << 21  # This bit is added when the message is read.
SIZE_SHIFT = 22  # The bits above hold the number of different terms.

_SEARCHES = [re.compile(pattern).search for pattern in _PATTERNS.values()]
_SETS = [frozenset(words.split()) for words in _WORDS.values()]


def is_asking(text: str) -> bool:
    """Gives the trait `ASKS` alone."""
    return bool(_SEARCHES[NAMES.index("asks")](_ends(text)))


def _ends(text: str) -> str:
    return text if len(text) <= 1000 else f"{text[:700]} {text[-300:]}"


def traits(text: str, different_terms: int) -> int:
    text = _ends(text)
    words = set(re.findall("[a-z]+", text.lower()))
    found = [bool(search(text)) for search in _SEARCHES] + [not words.isdisjoint(group) for group in _SETS]
    return sum(flag << bit for bit, flag in enumerate(found)) | min(different_terms, 255) << SIZE_SHIFT
