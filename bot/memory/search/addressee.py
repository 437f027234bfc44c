"""Tells a question for one person, whose name is typed as plain text, from a question to the room."""

import re
from collections.abc import Sequence

import numpy as np

from bot.domain.messages import Message
from bot.domain.text.strings import QUESTION_MARKS
from bot.memory.search import link_keys
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.columns import AUTHOR
from bot.memory.search.links import ANSWER_SECONDS

_END = 120  # So many characters are read at each end.
_GREETING = r"(?:(?:hi|hey|hello|yo|ok|okay|so|and|well|yes|no|thanks|sorry|hola|oi)\W{1,3}?)?"
_NAME = r"[^\w\s]{0,3}(\w++)[^\s:,]{0,20}"
_GOES_ON = r"(?:you|u|i|it|what|how|why|where|when|which|do|does|did|can|could|have|are|any|try|ok|yes|no|so|then)\b"
_MENTION = r"@(?!(?:here|everyone|channel|all)\b)\w"
_YOU = r"(?:you|u|your)\b(?! (?:guys|all|folks|people|know)\b)"
# "@Bob ...", "did you try it?", "bob: is your cable in?"
_TO_ONE = re.compile(
    rf"{_GREETING}(?:{_MENTION}|(?:\S+[:,] +)?(?:did|have|are|were) {_YOU}|(?!q:|question:)\S+: .*\b{_YOU})", re.I
)
_MENTION_LAST = re.compile(rf"[,،{QUESTION_MARKS}] *{_MENTION}+\W*$")
# "Bob: ...", "hey Bob Lee, ...", "민수님 ..."
_SET_APART = re.compile(rf"{_GREETING}{_NAME}(?-i: [A-Z]\w*)? ?(?:[:,;>，：、]|-+ )|(\w+?) ?(?:님|씨|さん)[ ,、]", re.I)
# "bob how do I ...", "..., Bob?"
_RUN_IN = re.compile(rf"{_GREETING}{_NAME} +{_GOES_ON}", re.I)
_LAST = re.compile(rf"[,，、،{QUESTION_MARKS}] *(\w+)\W*$")


def speaks_to_one_person(text: str) -> bool:
    return bool(_TO_ONE.match(text[:_END]) or _MENTION_LAST.search(text[-_END:]))


def calls_a_member(question: Message, indexes: Sequence[ChannelIndex]) -> bool:
    """A name may also be a plain word, so one that does not open the message, set apart, needs its owner present."""
    start, end = question.text[:_END], question.text[-_END:]
    set_apart, others = _keys(_SET_APART.match(start)), _keys(_RUN_IN.match(start), _LAST.search(end))
    for index in indexes:
        since, now = (index.span(question.session, question.position - ago).stop for ago in (ANSWER_SECONDS, 0))
        present, first_names = index.details_at(np.arange(since, now))[:, AUTHOR], index.authors.called[:, -1]
        named = np.isin(first_names, set_apart)
        named[present] |= np.isin(first_names[present], others)
        if index.written(named & ~index.authors.among([question.author_id])).any():
            return True
    return False


def _keys(*matches: re.Match[str] | None) -> link_keys.Keys:
    return link_keys.keys(name.lower() for match in matches if match for name in match.groups() if name)
