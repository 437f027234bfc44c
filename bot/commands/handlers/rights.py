"""What any member may do about their own data, and about being answered."""

from bot.commands.invocation import Invocation
from bot.domain.commands import Answer, Button, File
from bot.domain.errors import InputError
from bot.domain.records import Selection
from bot.domain.text.strings import counted
from bot.forgetting.erase import erase, erase_passages
from bot.forgetting.retention import expire_server
from bot.import_export import history_line, json_line

_FILE_BYTES = 8_000_000  # under Discord's limit on an upload


async def export(use: Invocation) -> Answer:
    store, server, member = use.core.store, use.place.server, use.call.caller.id
    await expire_server(use.core, server)
    entries = await store.history.by_author(server, member)
    about = {
        "server": server,
        "author_id": member,
        "opted_out": await store.members.opted_out(server, member),
        "usage": [row._asdict() for row in await store.ledger.spending(server, member=member)],
    }
    pages = [bytearray()]
    for line in (json_line(about), *map(history_line, entries)):
        if len(pages[-1]) + len(data := f"{line}\n".encode()) > _FILE_BYTES:
            pages.append(bytearray())
        pages[-1] += data
    files = tuple(File(f"your-data-{number}.txt", bytes(page)) for number, page in enumerate(pages, 1))
    held = counted(len(entries), "message or note", "messages and notes")
    return Answer(
        f"I hold {held} of yours on this server. The first line is about you; each other is one of them.", files=files
    )


async def forget_me(use: Invocation) -> Answer:
    core, server, member = use.core, use.place.server, use.call.caller.id
    selection = Selection(server, author_id=member)
    if not use.confirmed:
        held = counted(await core.store.eraser.count(selection), "message")
        return Answer(
            f"This would erase your {held} on this server, with your notes, what others forwarded of yours, the names "
            "that you gave to threads, my replies that drew on them, and every summary and fact made from them. "
            "It cannot be undone. To go ahead: `/memory forget-me confirm`",
            button=Button("Forget me", "forget-me confirm"),
        )
    await core.store.members.leave(server, member, use.time)
    erased = await erase(core, selection, thorough=True, audit_entry=use.audit_entry("forget-me", server))
    replies = counted(len(erased.ids) - erased.selected, "reply", "replies")
    return Answer(
        f"Erased {counted(erased.selected, 'message')} of yours and {replies} of mine. "
        "What you say to me from now on is stored again, unless you use `/memory opt-out`."
    )


async def opt_out(use: Invocation) -> Answer:
    await use.core.store.members.choose(use.place.server, use.call.caller.id, True, use.time)
    await erase_passages(use.core, use.place.server, use.call.caller.id)
    return Answer(
        "I will still answer you on this server, but store nothing more that you say. Where others forwarded "
        "your words, or you named their thread, I have taken that out of their messages. "
        "`/memory forget-me` erases what I already hold, and `/memory opt-in` undoes this."
    )


async def opt_in(use: Invocation) -> Answer:
    await use.core.store.members.choose(use.place.server, use.call.caller.id, False, use.time)
    return Answer("I will remember what you say to me on this server from now on.")


async def mute(use: Invocation) -> Answer:
    await _set_muted(use, True)
    return Answer(
        "In this thread I now answer only mentions and replies. Mention me with `!memory unmute` to undo this.",
        private=False,
    )


async def unmute(use: Invocation) -> Answer:
    await _set_muted(use, False)
    return Answer("In this thread I answer follow-ups again.", private=False)


async def _set_muted(use: Invocation, muted: bool) -> None:
    if not use.place.parent:
        raise InputError("only a thread can be muted; mention me there with `!memory mute` or `!memory unmute`")
    await use.core.store.sessions.mute(use.place, muted)
    await use.core.store.servers.mark_heard([use.place.server], use.core.clock())  # as for a change of `follow-up`
