"""What a message's words tell a report. It counts more than the gate of automatic answers tries to answer."""

import re
from collections.abc import Sequence

from bot.domain.records import OPENING
from bot.domain.text.small_talk import is_pleasantry
from bot.domain.text.strings import QUESTION_MARK
from bot.domain.text.terms import terms
from bot.memory.search.addressee import speaks_to_one_person
from bot.memory.search.links import ANSWER_SECONDS
from bot.memory.search.question_forms import (
    asks,
    is_small_talk,
    prose,
    reports_trouble,
    says_nothing,
    topic,
    unquoted,
)

_COMMAND = re.compile(r"\s*[!/][a-z]", re.I)
_ROOM = re.compile(
    r"\b(?:any ?(?:one|body|1)|some ?(?:one|body|1)|(?:you|u) (?:guys|all|folks)|how (?:do|can|would) (?:i|we)|how to"
    r"|is there an?y?|is it possible|(?:another|quick) question|algu[ieé]+[nm])\b|아시는|誰|谁|有人"
)
_GOES_ON = re.compile(r"\W*(?:and|or|but|so|then|also|ok|okay|oh|well|yes|yeah|no|like|i mean|because|if so)\b")
_POINTS_BACK = re.compile(r"\b(?:it(?! possible)|that|this|them|those|they)\b")
_TO_ASKER = re.compile(r"\b(?:you|u|your|ur)\b(?! (?:guys|all|folks|people|know)\b)|^\W*(?:tried|try|maybe|why not)\b")
_HOW_TO = re.compile(r"\b(?:how|where) (?:do|can|would) (?:you|u)\b")
_RHETORICAL = re.compile(
    r"\b(?:who (?:knew|cares|needs)|guess what|did you know|what could (?:possibly )?go wrong|why not"
    r"|isn'?t (?:it|that)|how (?:cool|about)|(?:eh|huh) ?\?)(?!\w)|^\W*(?:want to|interested in|ever wondered)\b"
)
_FOR_ONESELF = re.compile(r"\b(?:i|my|me|any ?(?:one|body)|some ?(?:one|body))\b")
_READERS = re.compile(r"\b(?:you|your|we|our)\b")
_TELLING = re.compile(r", (?:which|who|where|when)\b|\b(?:will|to|would) help me|(?<=[a-z:-] )how to\b")
_ASKING_WORD = re.compile(r"\b(?:what|where|when|who|why|how|which|is|are|does|do|can|any)|[^\x00-\x7f]")
_NEXT_LINE_SECONDS = 180
_WIDE = re.compile("[\\u3040-\\ud7af]")  # The words for oneself are not listed in these scripts.
_SENTENCE = 80  # Text of so many characters is no small talk, and has a topic.
_PLEA = re.compile(
    r"\b(?:help me|please help|help,? please|need (?:some )?help|any (?:ideas?|tips|advice|suggestions?)"
    r"|still (?:stuck|need|no)|any(?:one|body)\W*$)"
)
_MARK = re.compile(QUESTION_MARK)
_NOTICE, _AFTER_MARK = 200, 100  # A longer text may be an announcement, which goes on after its question mark.
_STATEMENT = re.compile(r"\W*(?:i|i'm|my|we|our|the|it|it's|that|that's|this|yes|no|remember|note|fyi)\b")
_ME_TOO = re.compile(
    r"\W*(?:\+1|:(?:heavy_)?plus|bump|following|me too|same (?:here|for me|problem|issue|question|error)"
    r"|i(?:'m| am)? (?:also )?(?:have|having|get|getting|see|seeing) (?:the same|this too))"
)
_SOLVES = re.compile(r"\b(?:try|fix(?:ed)?|solved|workaround|you)\b|`|https?://")
_ANSWERS = re.compile(r"\W*(?:yes|yeah|yep|yup|no|nope|sure|try|use|see|check|run|sudo|just|i think|maybe)\b|https?://")
_OWN_MATTER = re.compile(r"\W*(?:hi|hello|hey|my|i(?! (?:think|believe|would|guess|recommend|suggest|use)))\b")
_THANKS = re.compile(r"\b(?:thanks?|thx|ty|cheers|gracias|obrigad[oa]|valeu)\b|감사|고마|[谢謝]|ありがと", re.I)
_SET_APART = re.compile(r"\W{0,3}\w\S{0,30}(?: \w+)? ?[:,;>]")


def sets_apart(text: str) -> bool:
    """A name may also be a plain word, but hardly where it opens a message as in "Bob: ..."."""
    return bool(_SET_APART.match(text))


def asks_the_room(text: str, *, in_talk: bool) -> bool:
    """In the midst of a conversation, only a question that stands by itself is for the room."""
    if _COMMAND.match(text):
        return False
    text = unquoted(text)
    if (end := text.rfind("?") + _AFTER_MARK // 2) > _NOTICE and len(text) > 3 * _NOTICE:
        text = text[:end] if _FOR_ONESELF.search(text[:end].lower()) else text  # `prose` keeps only the two ends.
    if not (asks(text) or (not in_talk and reports_trouble(text))):
        return False
    words = prose(text).lower().replace("’", "'")
    if speaks_to_one_person(words) or _only_tells(words):
        return False
    is_short = len(words) < _SENTENCE
    if _ROOM.search(words) or _HOW_TO.search(words):
        return not (is_short and ((in_talk and _GOES_ON.match(words)) or is_small_talk(text)))
    leans_on_talk = _GOES_ON.match(words) or _TO_ASKER.search(words) or _POINTS_BACK.search(words)
    if (in_talk and leans_on_talk) or _RHETORICAL.search(words) or (is_short and is_small_talk(text)):
        return False
    if not is_short:
        return True
    size = len(topic_words(text))
    return size >= 4 or not (in_talk or leans_on_talk or (size < 2 and not _ASKING_WORD.search(words)))


def _only_tells(words: str) -> bool:
    """A statement may hold the words of a question, and an announcement may put one to its readers."""
    is_long = len(words) >= _NOTICE and not _WIDE.search(words)
    if _MARK.search(words):
        ends_in_one = _MARK.search(words[-_AFTER_MARK:])
        return bool(is_long and not ends_in_one and _READERS.search(words) and not _FOR_ONESELF.search(words))
    if reports_trouble(words):
        return False
    words, told = _TELLING.subn(" ", words)
    return bool((told and not asks(words)) or (is_long and not _ROOM.search(words) and not _PLEA.search(words)))


def asks_the_bot(text: str, *, follows_up: bool) -> bool:
    if is_pleasantry(text) or is_small_talk(text):
        return False
    return asks(text) or not (follows_up or (_STATEMENT.match(text.lower()) and not reports_trouble(text)))


def repeats(text: str, new: frozenset[str], old: frozenset[str], seconds: float) -> bool:
    """Tells whether a member's question is their earlier one again, or a further line of it."""
    if len(new & old) >= 0.6 * min(len(new), len(old)) and (old or seconds <= _NEXT_LINE_SECONDS):
        return True
    words = text.lower()
    if seconds <= ANSWER_SECONDS and len(words) < _SENTENCE and _PLEA.search(words) and len(new - old) <= 1:
        return True
    leans_on_it = _POINTS_BACK.search(words) and (len(new) <= 2 or new & old)
    return seconds <= _NEXT_LINE_SECONDS and bool(_GOES_ON.match(words) or leans_on_it)


def responds_to(text: str, topics: Sequence[frozenset[str]], *, quiet: bool, soon: bool) -> int | None:
    """Tells which of the questions above, newest first, a message that names nobody is plausibly for."""
    if "@" in text and speaks_to_one_person(text):
        return None
    if quiet and soon:
        return 0
    words = frozenset(terms(text[:OPENING]))
    shared = [len(words & one) for one in topics]
    best = shared.index(max(shared))
    # Long texts share a few words by chance, and so do any two in a busy channel that is all on one product.
    enough = max(2, len(topics[best]) // 4) if quiet else min(len(words) // 4 + 1, 3)
    if shared[best] >= enough and not _OWN_MATTER.match(text.lower()) and (quiet or not asks(text)):
        return best
    return 0 if quiet and _ANSWERS.match(text.lower()) else None


def thanks(text: str) -> bool:
    return bool(_THANKS.search(text))


def adds_nothing(text: str) -> bool:
    """A "yes" may be the whole answer, but a "+1", a greeting or "no idea" is none."""
    words = text.lower().replace("’", "'")
    if _ME_TOO.match(words) and not _SOLVES.search(words):
        return True
    rest = re.sub(r"^@?\S+[:,] |^@\S+ |:[a-z_+\d-]+:", "", words)
    return not _ANSWERS.match(rest) and says_nothing(rest)


def topic_words(text: str) -> frozenset[str]:
    return frozenset(terms(topic(text)))
