"""Brings the relations that models write into the vocabulary."""

import re

from bot.memory import names
from bot.memory.relations import ENDED, EQUALS, IS, RELATIONS

_LIVES, _LOCATED, _SCHEDULED = "lives in", "is located in", "is scheduled for"
_PLACES = (_LIVES, _LOCATED, "is from", "visited")  # small models mix these up
_ENDED = re.compile(r"(?:is |am )?(?:no longer|do(?:es)?(?: not|n't)|not|used to|formerly|stopped) (.+)")
_PAST = re.compile(r"(lived|worked|studied) ")
_HELPERS = re.compile(r"^((is|was|are|am|now|currently|just|recently|still) )+")
_OWN_CLAUSE = re.compile(r"\b(?:i|we)(?:['’]ve|['’]m)? ((?:\S+ ){1,4})$")
_NAMING = re.compile(r"\bmy (?:name(?: is|['’]s)|(\w+(?: \w+){0,2}?)(?:['’]s name is| is called| is named)) $")
_HOLDS_ONE_VALUE = re.compile(r"\b(favou?rite|number|code|password|address|e-?mail|budget|deadline|version|url)\b")
_A_TIME = re.compile(
    r"\b((mon|tues|wednes|thurs|fri|satur|sun|to)day|tomorrow|tonight|next \w+|\d+ ?[ap]m|\d+[:/-]\d+|\d+(st|nd|rd|th)"
    r"|january|february|march|april|may|june|july|august|september|october|november|december)\b"
)


def tidied(written: str) -> str:
    """The "moved to" of "movedTo", "MOVED_TO" and "I moved to"."""
    words = " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", written).lower().split())
    return re.sub(r"^(i|we|my) ", "", words.replace("’", "'"))


def relation_for(written: str) -> str:
    """The vocabulary's name for a relation; empty if it has none."""
    if known := _SYNONYMS.get(_stems(written)):
        return ENDED + known if _PAST.match(written) else known
    if (ended := _ENDED.fullmatch(written)) and (known := _SYNONYMS.get(_stems(ended[1]))):
        return ENDED + known
    return ""


def named_thing(value: str, text: str) -> str | None:
    """If the speaker gives the value as a name: the "dog" that has it, or "" for themselves."""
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
    among_places = relation in _PLACES and stated in _PLACES  # but one may also have "moved to" a new employer
    return written if literal or among_places else relation


def for_a_thing(relation: str, thing: str, value: str) -> str:
    """A launch that "moved to" or "is on" Friday has a new date, and a code that "is" 1234 has no other."""
    if relation in (_LIVES, _LOCATED) and _A_TIME.search(value.lower()):
        return _SCHEDULED
    return EQUALS if relation == IS and _HOLDS_ONE_VALUE.search(names.key(thing)) else relation


def _stems(relation: str) -> tuple[str, ...]:
    return tuple(names.words(_HELPERS.sub("", relation), filler=True))


_SYNONYMS = {
    _stems(spelling): relation.name
    for relation in RELATIONS.values()
    for spelling in (*relation.synonyms.split(", "), relation.name)
}
