"""`search` and `ask`."""

from bot.commands.filters import read_filters
from bot.commands.invocation import Invocation
from bot.commands.spec import Command, Option
from bot.domain import limits, notices
from bot.domain.commands import Answer
from bot.domain.text.strings import plain
from bot.memory.api import Match
from bot.turn.kinds import Ask
from bot.turn.question import unstored

_MATCHES = 10
_WORDS = Option("text", "What to look for; also from:NAME, in:#channel, since: and until:")


@Command("search", "Find earlier messages", (_WORDS,), common=True)
async def search(use: Invocation) -> Answer:
    """It shows each match with its channel, its date and its answer. Narrow it with `from:Mina`, `in:#help`,
    `since:7d`, `before:2026-05-08` or `during:March`. Put a name of two words in quotes.
    """
    words, only, reader = await read_filters(use, await use.reader(named=True), use.text("text"))
    question = await unstored(use.core, use.place, use.call.caller, words)
    if not (matches := await reader.search(question, _MATCHES, only)):
        # The answer does not say whether the name is known: that could come from a channel out of reach.
        hint = " Check the name after `from:` too." if only.author_ids is not None else ""
        return Answer(f"I found nothing about that in the channels that I can use here.{hint}")
    lines = [line for match in matches for line in _lines(use, match, reader.reach.names.get(match.place.channel))]
    return Answer("\n".join(["Best matches:" if words else "The newest:", *lines]))


def _lines(use: Invocation, match: Match, channel: str | None) -> list[str]:
    where = f"#{plain(channel)}, " if channel else ""
    kind = "a note by " if match.message.role == "note" else ""
    answer = [f"  - {use.cite(match.answer.message, match.answer.place)}"] if match.answer else []
    return [f"- {where}{kind}{use.cite(match.message, match.place)}", *answer]


@Command("ask", "Ask me something in private", (Option("text", "Your question"),), common=True, slow=True)
async def ask(use: Invocation) -> Answer:
    """Only you see the answer, and neither it nor your question is stored.

    If an admin lets me use the whole server, I use every channel that you can read, private ones too.
    """
    use.require_respond()
    if len(text := use.text("text")) > limits.MESSAGE_CHARACTERS:
        return Answer(notices.TOO_LARGE)
    return Answer(await use.consult(text, Ask(use.call.progress)) or notices.FAULT)
