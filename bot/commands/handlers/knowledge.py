"""`/knowledge answer`, `list` and `remove`."""

from bot.commands.invocation import Invocation
from bot.commands.official_answers import put_in_force
from bot.commands.spec import Command, Option
from bot.domain import limits
from bot.domain.commands import Answer, Rank
from bot.domain.messages import Said
from bot.domain.official_answers import ANSWER, QUESTION, check_text

_ANSWER = (
    Option("question", "The question, as a member would ask it"),
    Option("text", "The answer"),
    Option("scope", "Who may be shown it (default: server)", required=False, choices=("server", "channel")),
)


@Command("answer", "Give the official answer to a question", _ANSWER, slash="knowledge", rank=Rank.STAFF)
async def answer(use: Invocation) -> Answer:
    """It comes first whenever somebody asks that, in any words. Giving the same question again replaces its answer."""
    core, place, question, text = use.core, use.place, use.text("question"), use.text("text")
    check_text("question", question, limits.OFFICIAL_QUESTION_CHARACTERS)
    check_text("answer", text)
    for_server = use.text("scope", "server") == "server"
    asked, given = (Said(id, use.call.caller, words, use.time) for id, words in ((QUESTION, question), (ANSWER, text)))
    added = await core.store.official_answers.add(place, asked, given, core.count, for_server=for_server)
    await put_in_force(core, added)
    done = "Replaced" if added.replaces else "Saved as"
    return Answer(
        f"{done} official answer {added.number}. {_readers(use, for_server)} "
        f"`/knowledge remove {added.number}` erases it."
    )


def _readers(use: Invocation, for_server: bool) -> str:
    place = use.place
    if place.is_own_server or (place.is_dm and not for_server):
        return "It can be shown only in this conversation."
    if for_server:
        shared = ", except in channels shared with another organisation" if place.kind.shares_channels else ""
        return f"Anybody on this server can now be shown it{shared}."
    if place.private:
        return "It can be shown only in this private thread."
    return "Whoever can read this channel can now be shown it, here and where all readers can read this channel."
