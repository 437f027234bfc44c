"""What a message's words tell a report. It counts more than the gate of automatic answers tries to answer."""

import re

from bot.domain.text.small_talk import is_pleasantry
from bot.domain.text.terms import terms
from bot.memory.search.addressee import speaks_to_one_person
from bot.memory.search.question_forms import asks, is_small_talk, prose, reports_trouble, says_nothing, topic

_COMMAND = re.compile(r"\s*[!/][a-z]", re.I)
_ROOM = re.compile(
    r"\b(?:any ?(?:one|body|1)|some ?(?:one|body|1)|(?:you|u) (?:guys|all|folks)|how (?:do|can|would) (?:i|we)|how to"
    r"|is there an?y?|is it possible|(?:another|quick) question|algu[ieé]+[nm])\b|아시는|誰|谁|有人"
)
_GOES_ON = re.compile(r"\W*(?:and|or|but|so|then|also|ok|okay|oh|well|yes|yeah|no|like|i mean|because|if so)\b")
_POINTS_BACK = re.compile(r"\b(?:it|that|this|them|those|they)\b")
_TO_ASKER = re.compile(r"\b(?:you|u|your|ur)\b(?! (?:guys|all|folks|people|know)\b)|^\W*(?:tried|try|maybe|why not)\b")
_HOW_TO = re.compile(r"\b(?:how|where) (?:do|can|would) (?:you|u)\b")
_RHETORICAL = re.compile(
    r"\b(?:who (?:knew|cares|needs)|guess what|did you know|what could (?:possibly )?go wrong|why not|isn'?t (?:it|that)"
    r"|how (?:cool|about)|(?:right|eh|huh|no) ?\?)(?!\w)|^\W*(?:want to|interested in|looking to|ever wondered)\b"
)
_STATEMENT = re.compile(r"\W*(?:i|i'm|my|we|our|the|it|it's|that|that's|this|yes|no|remember|note|fyi)\b")
_ME_TOO = re.compile(
    r"\W*(?:\+1|:(?:heavy_)?plus|bump|following|me too|same (?:here|for me|problem|issue|question|error)"
    r"|i(?:'m| am)? (?:also )?(?:have|having|get|getting|see|seeing) (?:the same|this too))"
)
_SOLVES = re.compile(r"\b(?:try|fix(?:ed)?|solved|workaround|you)\b|`|https?://")
_ANSWERS = re.compile(r"\W*(?:yes|yeah|yep|yup|no|nope|sure|try|use|see|check|run|sudo|just|i think|maybe)\b|https?://")
_SET_APART = re.compile(r"\W*\w\S*(?: \w+)? ?[:,;>-]|.*@", re.DOTALL)


def calls(text: str, opens: bool, present: bool) -> bool:
    """A name may also be a plain word, so one whose owner has left must be set apart."""
    return present or "@" in text or (opens and bool(_SET_APART.match(text)))


def asks_the_room(text: str, *, in_talk: bool) -> bool:
    """In the midst of a conversation, only a question that stands by itself is for the room."""
    if _COMMAND.match(text) or not (asks(text) or (not in_talk and reports_trouble(text))):
        return False
    words = prose(text).lower().replace("’", "'")
    if speaks_to_one_person(words) or is_small_talk(text):
        return False
    if _ROOM.search(words) or _HOW_TO.search(words):
        return not (in_talk and _GOES_ON.match(words) and len(words) < 50)
    if _RHETORICAL.search(words):
        return False
    size = len(_topic(text))
    if in_talk:
        return size >= 4 and not (_GOES_ON.match(words) or _TO_ASKER.search(words) or _POINTS_BACK.search(words))
    return size >= 4 or not (_GOES_ON.match(words) or _TO_ASKER.search(words) or (size < 2 and " " not in words))


def asks_the_bot(text: str, *, follows_up: bool) -> bool:
    if is_pleasantry(text) or is_small_talk(text):
        return False
    return asks(text) or not (follows_up or (_STATEMENT.match(text.lower()) and not reports_trouble(text)))


def repeats(text: str, earlier: str, seconds: float) -> bool:
    """Tells whether a member's question is their earlier one again, or a further line of it."""
    new, old = _topic(text), _topic(earlier)
    if len(new & old) >= 0.6 * min(len(new), len(old)) and (old or seconds <= 180):
        return True
    words = text.lower()
    return seconds <= 180 and bool(_GOES_ON.match(words) or _POINTS_BACK.search(words) or not asks(earlier))


def may_respond(text: str, question: str, *, quiet: bool, soon: bool) -> bool:
    """Tells whether a message that names nobody is plausibly for the question just above it."""
    if speaks_to_one_person(text) and not _TO_ASKER.search(text[:20].lower()):
        return False
    if quiet and soon:
        return True
    shared = len(_topic(text) & _topic(question))
    return shared >= (1 if quiet or soon else 2) or ((quiet or soon) and bool(_ANSWERS.match(text.lower())))


def adds_nothing(text: str) -> bool:
    """A "yes" may be the whole answer, but a "+1", a greeting or "no idea" is none."""
    words = text.lower().replace("’", "'")
    if _ME_TOO.match(words) and not _SOLVES.search(words):
        return True
    rest = re.sub(r"^@?\S+[:,] |^@\S+ |:[a-z_+\d-]+:", "", words)
    return not _ANSWERS.match(rest) and says_nothing(rest)


def _topic(text: str) -> frozenset[str]:
    return frozenset(terms(topic(text)))
