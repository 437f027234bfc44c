"""Quotes a long message in part, so that a pasted document can be recalled without taking the whole limit."""

import re
from collections import Counter
from collections.abc import Sequence

from bot.concurrency.threads import off_loop
from bot.domain.conversations import is_document
from bot.domain.messages import Count, Message
from bot.domain.text.terms import terms
from bot.domain.transcript import line
from bot.memory.prompt.budget import shortened

_PASSAGE = re.compile(r"\S.{0,300}?(?:[.!?](?=\s)|[。！？\n]|$)|\S.{0,300}", re.DOTALL)
_MOST = 2  # One prompt holds at most so many excerpts.


def longest_quote(tokens: int) -> int:
    return max(tokens // 2, min(tokens - 20, 200), 1)


async def excerpted(matches: Sequence[Message], question: Message, tokens: int, count: Count) -> list[Message]:
    longest = longest_quote(tokens)
    size = sum(len(message.text) for message in matches if message.tokens > longest)
    return await off_loop(size, with_excerpts, matches, question, tokens, count)


def with_excerpts(matches: Sequence[Message], question: Message, tokens: int, count: Count) -> list[Message]:
    """Cuts the best of the matches that are too long down to their passages that fit the question."""
    kept, cut, longest = [], 0, longest_quote(tokens)
    for message in matches:
        if message.tokens <= longest:
            kept.append(message)
        elif (cut := cut + 1) <= _MOST and (part := _excerpt(message, question, longest, count)):
            kept.append(part)
    return kept


def _excerpt(message: Message, question: Message, tokens: int, count: Count) -> Message | None:
    if is_document(message):  # A piece keeps the line with its title.
        first, _, body = message.text.partition("\n")
        alone, lead = message._replace(session="", text=body), count(first + "\n")
        cut = _excerpt(alone, question, tokens - lead, count)
        return cut and message._replace(text=f"{first}\n{cut.text}", tokens=cut.tokens + lead)
    wanted, passages = set(terms(question.text[:2000])), list(_PASSAGE.finditer(message.text))
    held = [wanted.intersection(terms(passage[0])) for passage in passages]
    spread = Counter(term for found in held for term in found)
    if not spread:
        return shortened(message, tokens, count)
    best = max(range(len(held)), key=lambda at: sum(1 / spread[term] for term in held[at]))
    for around in (3, 1, 0):
        start, end = passages[max(best - around, 0)].start(), passages[min(best + around, len(held) - 1)].end()
        text = f"{'… ' * (start > 0)}{message.text[start:end].strip()}{' …' * (end < len(message.text))}"
        part = message._replace(text=text, tokens=count(line(message.speaker, text) + "\n"))
        if part.tokens <= tokens:
            return part
    return shortened(part, tokens, count)
