"""What things cost in a prompt, and how much of them fits. Messages are counted once, when they are stored."""

from collections.abc import Sequence

from bot.domain.messages import Count, Message
from bot.domain.transcript import MESSAGE_OVERHEAD, clipped, cost, line, oversize_share
from bot.settings.policy import Policy

SUMMARY = "[Summary of the earlier conversation]"
FACTS = "[Known facts]"
ROOT = "[This thread began with]"

# Each pair has two shares of the limit: the most for the summary, and what stays word for word when it is made.
_SHARES, _USUAL_SHARES = {"summary": (1 / 2, 0.0), "hybrid": (1 / 10, 0.25)}, (1 / 3, 0.35)
_LONGEST_SUMMARY = 1000


def summary_cost(text: str, count: Count) -> int:
    return count(f"{SUMMARY} {text}") + 2 if text else 0


def summary_limit(policy: Policy, tokens: int) -> int:
    share = _SHARES.get(policy.strategy, _USUAL_SHARES)[0]
    return min(_LONGEST_SUMMARY, max(int(tokens * share), min(40, tokens // 2)))


def verbatim_limit(policy: Policy, tokens: int) -> int:
    return int(tokens * _SHARES.get(policy.strategy, _USUAL_SHARES)[1])


def shortened(message: Message, tokens: int, count: Count) -> Message | None:
    """Leaves out the middle of the message, so that it costs at most `tokens`."""
    if cost(message) <= tokens:
        return message
    room = tokens - MESSAGE_OVERHEAD
    text = clipped(message.text, room, lambda text: count(line(message.speaker, text) + "\n"))
    return message._replace(text=text, tokens=count(line(message.speaker, text) + "\n")) if text else None


def newest_that_fit(messages: Sequence[Message], tokens: int, count: Count, limit: int | None = None) -> list[Message]:
    """Only a message that is larger than all of `limit` (by default `tokens`) is shortened."""
    kept, left = list[Message](), tokens
    for message in reversed(messages):
        if cost(message) > (limit or tokens) or (not kept and cost(message) > left):
            if not (short := shortened(message, min(left, oversize_share(limit or tokens)), count)):
                break
            message = short
        if (left := left - cost(message)) < 0:
            break
        kept.append(message)
    return kept[::-1]


def exchange_start(messages: Sequence[Message]) -> int:
    """The last exchange begins at the question that the bot last answered, or else is the last two messages."""
    for index in range(len(messages) - 1, max(len(messages) - 3, 0) - 1, -1):
        if messages[index].role == "assistant":
            return max(index - 1, 0)
    return max(len(messages) - 2, 0)


def last_exchange(messages: Sequence[Message], tokens: int, count: Count) -> list[Message]:
    """If the last exchange does not fit `tokens`, its longer messages are shortened."""
    exchange = list(messages[exchange_start(messages) :])
    fitted: dict[int, Message | None] = {}
    for done, message in enumerate(sorted(exchange, key=cost)):
        short = fitted[message.id] = shortened(message, tokens // (len(exchange) - done), count)
        tokens -= cost(short) if short else 0
    return [short for message in exchange if (short := fitted[message.id])]


def fitted_summary(parts: Sequence[str], tokens: int, count: Count) -> str:
    text = " ".join(" ".join(parts).split())
    return clipped(text, tokens, lambda text: summary_cost(text, count))
