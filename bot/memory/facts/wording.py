"""Brings the relations that models write into the vocabulary, and corrects the embedded model's usual mistakes."""

import re

from bot.domain.facts import names
from bot.domain.facts.relations import ENDED, EQUALS, IS, RELATIONS
from bot.domain.text.months import MONTH

_LIVES, _LOCATED, _SCHEDULED = "lives in", "is located in", "is scheduled for"
_PLACES = (_LIVES, _LOCATED, "is from", "visited")  # Small models mix these up.
_ENDED = re.compile(r"(?:is |am )?(?:no longer|do(?:es)?(?: not|n't)|not|used to|formerly|stopped) (.+)")
_PAST = re.compile(r"(lived|worked|studied) ")
_HELPERS = re.compile(r"^((is|was|are|am|now|currently|just|recently|still) )+")
_OWN_CLAUSE = re.compile(r"\b(?:i|we)(?:['’]ve|['’]m)? ((?:\S+ ){1,4})$")
_NAMING = re.compile(r"\bmy (?:name(?: is|['’]s)|(\w+(?: \w+){0,2}?)(?:['’]s name is| is called| is named)) $")
_HOLDS_ONE_VALUE = re.compile(r"\b(favou?rite|number|code|password|address|e-?mail|budget|deadline|version|url)\b")
_ALWAYS_ONE_VALUE = re.compile(r"\b(favou?rite|password)\b")
_A_TIME = re.compile(
    r"\b((mon|tues|wednes|thurs|fri|satur|sun|to)day|tomorrow|tonight|noon|midnight|week(end)?|month|year"
    r"|\d{1,2}([:.]\d\d)? ?[ap]\.?m|\d{1,4}([:/-]\d{1,4}){1,2}|\d{1,2}(st|nd|rd|th)|\d{1,2} o['’]clock"
    rf"|{MONTH})\b"
)
_AROUND_A_TIME = re.compile(
    r"\b(\d+|the|of|at|on|in|to|and|this|next|coming|early|late|mid|end|sharp|morning|afternoon|evening|night"
    r"|utc|gmt|[a-z]{1,2}[sd]t|[cep]e?t)\b|\W"
)
_MAY_BE_A_PLACE = ("is on", "starts at", "takes place on", "happens on")


def tidied(written: str) -> str:
    """Turns "movedTo", "MOVED_TO" and "I moved to" into "moved to"."""
    words = " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", written).lower().split())
    return re.sub(r"^(i|we|my) ", "", words.replace("’", "'"))


def relation_for(written: str) -> str:
    """Returns the vocabulary's name for a relation, or "" if it has none."""
    if known := _SYNONYMS.get(_stems(written)):
        return ENDED + known if _PAST.match(written) else known
    if (ended := _ENDED.fullmatch(written)) and (known := _SYNONYMS.get(_stems(ended[1]))):
        return ENDED + known
    return ""


def named_thing(value: str, text: str) -> str | None:
    """If the speaker gives the value as a name, returns the "dog" that has it, or "" for themselves."""
    before, found, _ = text.lower().partition(value.lower())
    return match[1] or "" if found and (match := _NAMING.search(before[-200:])) else None


def for_a_member(relation: str, value: str, text: str) -> str:
    """What the speaker wrote just before the value outweighs the model, where it can mean only one thing."""
    before, found, _ = text.lower().partition(value.lower())
    if not (relation and found and (clause := _OWN_CLAUSE.search(before[-200:]))):
        return relation
    written = relation_for(phrase := tidied(clause[1]))
    stated = written.removeprefix(ENDED)
    literal = stated in RELATIONS and RELATIONS[stated].single and _stems(phrase) == _stems(stated)
    among_places = relation in _PLACES and stated in _PLACES  # One may also have "moved to" an employer.
    return written if literal or among_places else relation


def for_a_thing(relation: str, thing: str, value: str, written: str = "", *, trusted: bool = False) -> str:
    """A launch that "moved to" or "is on" Friday has a new date, and a code that "is" 1234 has no other.

    A `trusted` model is taken at its word: the value decides only where what it has `written` leaves that open.
    """
    if relation in (_LIVES, _LOCATED) and not (trusted and written == relation) and _is_a_time(value):
        return _SCHEDULED
    if relation == _SCHEDULED and _stems(written) in map(_stems, _MAY_BE_A_PLACE) and not _is_a_time(value):
        return written  # Neither "is on the roof" nor "is on Easter" may replace the date or the place.
    if relation != IS or not _HOLDS_ONE_VALUE.search(key := names.key(thing)):
        return relation
    may_describe = re.fullmatch(r"[a-z ]+", value) and not _ALWAYS_ONE_VALUE.search(key)  # "the budget is tight"
    return IS if trusted and may_describe else EQUALS


def _is_a_time(value: str) -> bool:
    """All of the value must be a time, as "5th Avenue" and "May Street" are places."""
    rest, times = _A_TIME.subn(" ", value.lower())
    return bool(times) and not _AROUND_A_TIME.sub("", rest)


def _stems(relation: str) -> tuple[str, ...]:
    return tuple(names.words(_HELPERS.sub("", relation), filler=True))


_SYNONYMS = {
    _stems(spelling): relation.name
    for relation in RELATIONS.values()
    for spelling in (*relation.synonyms.split(", "), relation.name)
}
