"""`/knowledge solved`."""

from dataclasses import replace

from bot.commands.invocation import Invocation
from bot.commands.spec import Command, Option
from bot.domain.commands import Answer, Rank
from bot.domain.errors import InputError
from bot.domain.links import message_links
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.forgetting.open_reader import open_reader
from bot.turn import solutions

_OPTIONS = (
    Option("link", "The link to the message that solved it"),
    Option("undo", "Take the mark back", "boolean", required=False),
)


@Command("solved", "Mark a message as the solution", _OPTIONS, slash="knowledge", menu="Mark as solution")
async def solved(use: Invocation) -> Answer:
    """It does what a ✅ does, for staff and for the member who asked. With `undo`, staff take back anybody's mark."""
    core, member, copies = use.core, use.call.caller.id, await _linked(use)
    is_staff = use.rank >= Rank.STAFF
    if use.options.get("undo") is True:
        entry = use.audit_entry(solutions.UNMARKED, copies[0].session)
        if not await core.store.reactions.remove(
            use.place.server, copies, "solution", "" if is_staff else member, entry
        ):
            raise InputError("that message is not marked" + ("" if is_staff else " by you"))
        stands = await core.store.reactions.solutions([one.id for one in copies])
        return Answer("Your mark is gone, and somebody else's stays." if stands else "That is no longer a solution.")
    if copies[0].role != "user":
        raise InputError("that message is mine, and only a member's can be the solution")
    if copies[0].author_id == member:
        raise InputError("you cannot mark your own message; staff can, and so can the member who asked")
    if member in use.state.ignored or not await solutions.counts(core, copies, member, [member] * is_staff):
        raise InputError("only staff, or the member whose question it answers, can mark a solution")
    if not await solutions.mark(core, copies, member, use.time, is_staff=is_staff, by_command=True):
        if await core.store.members.opted_out(use.place.server, member):
            raise InputError("you have opted out, so I store no mark of yours; `/memory opt-in` undoes that")
        raise InputError("that message has just been edited or deleted, so read it again")
    return Answer("Marked as the solution. It ranks higher, and I may give it unasked, until its text is edited.")


async def _linked(use: Invocation) -> list[Message]:
    """A message that the caller cannot read gets the same answer as one that is not stored."""
    text, here = use.text("link"), use.place
    link = next((link for link in message_links(text, here) if link.message_id), None)
    if not (link or here.kind.local):
        raise InputError("that is no link to a message; copy one from the message's menu")
    place = await use.core.store.sessions.locate(Place(link.sessions[0])) if link else here
    if link and here.kind.thread_in_channel_id:
        place = Place(link.sessions[-1])
    copies = await solutions.stored(use.core, place, link.message_id if link else text)
    places = (await use.core.store.history.places([one.session for one in copies])).values()
    if not any(one.pool in (here.pool, here.channel) for one in places):
        reader = await open_reader(
            use.core, use.state, replace(use.policy, reach="server"), use.call.caller.id, private=True
        )
        copies = copies if any(map(reader.reaches, places)) else []
    if not copies:
        why = "Here I store only what is said to me. " * (use.policy.listen != "all")
        raise InputError(
            f"I hold no message of this server at that link that you can read, so nothing was marked. {why}"
            "Staff can give the solution with `/knowledge answer`"
        )
    return copies
