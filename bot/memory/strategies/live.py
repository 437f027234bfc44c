"""The newest messages that `hybrid` keeps whatever recall finds."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from bot.domain.messages import Message
from bot.domain.text.terms import terms
from bot.domain.transcript import cost, total
from bot.memory.prompt.budget import exchange_start, last_exchange, newest_that_fit
from bot.memory.search.query import SITTING_GAP, follows_up, in_one_sitting
from bot.memory.strategies.summaries import Summarised
from bot.memory.strategies.view import View

# These shares of the limit go to a follow-up, the asker's own conversation, other people's talk that the question
# points at, and their talk otherwise.
_FOLLOW_UP, _OWN, _POINTED_AT, _OTHERS = 0.6, 0.45, 0.3, 0.05
_SMALL_TALK = 0.1  # Small talk gets only this share, or the last exchange if that is longer.
BLOCK = 0.2  # This share of the limit leaves the prompt at a time.
_INTERRUPTED = 0.2  # This share goes to the asker's exchanges that other people's talk has pushed further back.
_SHORT = 6  # A question of so few tokens, such as "who is right?", cannot stand alone.
_POINTS_UP = re.compile(
    r"(?i)\b(?:th(?:is|ese)(?! (?:year|month|week))|above|here|agree|(?:is|'s|’s|are) (?:right|wrong|correct)"
    r"|we|(?-i:us)|so far|discussion|argument|debate|summar\w+|recap|tl;?dr"
    r"|razão|isso|acima|discussão|resum[aeio]r?)\b"
    r"|[谁誰].{0,4}[对對]|他[们們]|我[们們]|上面|[刚剛]才|[总總][结結]|누[가구].{0,8}맞|우리|위에|방금|요약|正しい|要約"
)
_JUST_NOW, _SAME_TOPIC = 4, 10  # messages


def live_messages(view: View, read: Summarised) -> list[Message]:
    """Returns the last exchange, and in a live conversation its last stretch."""
    newest = read.newest
    exchange = last_exchange(newest, min(view.tokens // 2, read.left), view.count)
    end = exchange_start(newest)
    sitting = _sitting_start(newest[: end + 1])
    share = _share(view, newest[sitting:])
    if (room := min(int(view.tokens * share), read.left) - total(exchange)) <= 0:
        return exchange
    # One long message is shortened, so that it does not cut the thread.
    earlier = newest_that_fit(newest[sitting:end], room, view.count)
    first = end - len(earlier)
    if first > sitting:
        block = view.tokens * min(BLOCK, share / 2)
        starts = (at for at in block_starts(read, block) if first <= at < end and total(newest[first:at]) <= block)
        earlier = earlier[next(starts, first) - first :]
    return [*earlier, *exchange]


def interrupted(view: View, newest: Sequence[Message], shown: Sequence[Message]) -> list[Message]:
    """Returns the asker's last exchanges in a live conversation, where they come before all that is `shown`."""
    if not in_one_sitting(view.question, newest):
        return []
    sitting, seen = newest[_sitting_start(newest) :], {message.id for message in shown}
    own = _own(view.question, sitting)
    room = int(view.tokens * _INTERRUPTED) - total([message for message in own if message.id in seen])
    if room <= 0 or not (own := [message for message in own if message.id not in seen]):
        return []
    return last_exchange(own, room, view.count) if total(own[-2:]) > room else newest_that_fit(own, room, view.count)


def _share(view: View, sitting: Sequence[Message]) -> float:
    question = view.question
    if view.source.is_small_talk(sitting):
        return _SMALL_TALK
    if not in_one_sitting(question, sitting):
        return _FOLLOW_UP if follows_up(question, sitting) else 0
    last = sitting[-_JUST_NOW:]
    if view.in_thread or _own(question, last) or any(message.role == "assistant" for message in last):
        return _FOLLOW_UP if follows_up(question, sitting) else _OWN
    text = question.text[:500]
    if follows_up(question, sitting) or _POINTS_UP.search(text) or view.count(text) <= _SHORT:
        return _POINTED_AT
    asked = set(terms(text, syllables=False))
    shared = asked.intersection(terms(" ".join(one.text[:300] for one in sitting[-_SAME_TOPIC:]), syllables=False))
    return _POINTED_AT if len(shared) >= max(len(asked) * 0.6, 1) else _OTHERS


def _own(question: Message, messages: Sequence[Message]) -> list[Message]:
    """Returns what the asker wrote, what they replied to, and the replies to them."""
    written = [message for message in (*messages, question) if message.author_id == question.author_id]
    ids = {message.external_id for message in written} - {""}
    wanted = ids | {message.reply_to for message in written}
    return [
        message
        for at, message in enumerate(messages)
        if message.external_id in wanted
        or message.reply_to in ids
        or (message.role == "assistant" and not message.reply_to and at and messages[at - 1].external_id in ids)
    ]


def _sitting_start(messages: Sequence[Message]) -> int:
    pauses = (at for at, (before, after) in enumerate(pairwise(messages), 1) if after.time - before.time > SITTING_GAP)
    return max(pauses, default=0)


def block_starts(read: Summarised, block: float) -> list[int]:
    """Blocks are counted from the summary's end, so that a prompt's start holds still and providers can cache it."""
    offsets, block = [0, *accumulate(map(cost, read.newest))], max(block, 1)
    blocks = [(offset - offsets[read.uncovered]) // block for offset in offsets[:-1]]
    return [0, *(at for at, (before, after) in enumerate(pairwise(blocks), 1) if after != before)]
