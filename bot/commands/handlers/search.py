"""`search` and `ask`."""

from bot.commands.filters import read_filters
from bot.commands.invocation import Invocation
from bot.domain import limits, notices
from bot.domain.commands import Answer
from bot.domain.errors import InputError
from bot.domain.text.strings import plain
from bot.memory.api import Match
from bot.turn.question import unstored
from bot.turn.run import answer_privately

_MATCHES = 10


async def search(use: Invocation) -> Answer:
    words, only, reader = await read_filters(use, await use.reader(named=True), use.text("text"))
    question = await unstored(use.core, use.place, use.call.caller, words)
    if not (matches := await reader.search(question, _MATCHES, only)):
        # It does not say whether the name is known: that could come from a channel out of reach.
        hint = " Check the name after `from:` too." if only.author_ids is not None else ""
        return Answer(f"I remember nothing like that which this place may recall.{hint}")
    lines = [line for match in matches for line in _lines(use, match, reader.reach.names.get(match.place.channel))]
    return Answer("\n".join(["Best matches:" if words else "The newest:", *lines]))


def _lines(use: Invocation, match: Match, channel: str | None) -> list[str]:
    where = f"#{plain(channel)}, " if channel else ""
    kind = "a note by " if match.message.role == "note" else ""
    answer = [f"  - {use.cite(match.answer.message, match.answer.place)}"] if match.answer else []
    return [f"- {where}{kind}{use.cite(match.message, match.place)}", *answer]


async def ask(use: Invocation) -> Answer:
    core, policy, text = use.core, use.policy, use.text("text")
    if not policy.respond:
        raise InputError("respond is off here; ask in another channel")
    if len(text) > limits.MESSAGE_CHARACTERS:
        return Answer(notices.TOO_LARGE)
    rate = policy.member_rate
    if rate and await core.store.members.throttle(use.place.server, use.call.caller.id, rate, core.clock()):
        return Answer(notices.too_fast(rate))
    assert use.shared  # the service always gives it
    return Answer(await answer_privately(use.shared, use.state, use.call.caller, text))
