"""The commands that export, erase or keep out messages."""

from bot.commands.handlers.documents import wiped_with
from bot.commands.invocation import Invocation, preview
from bot.commands.spec import CONFIRM, Command, Option
from bot.domain.commands import Answer, Call, File, Options, Rank
from bot.domain.records import Selection
from bot.domain.text.strings import counted
from bot.forgetting.erase import erase, erase_passages
from bot.forgetting.retention import expire_server
from bot.import_export import history_line, json_line

_FILE_BYTES = 8_000_000  # This is under Discord's limit on an upload.
_WIPED = Option("scope", "What to wipe (default: here)", required=False, choices=("here", "channel", "server"))


def _opting(use: Invocation) -> tuple[str, str]:
    return "opt-out", use.call.caller.id


def _in_own_dm(call: Call, options: Options) -> bool:
    return call.place.is_dm and options.get("scope") != "server"


@Command("export", "Get a file of all that I have of yours on this server", always_allowed=True)
async def export(use: Invocation) -> Answer:
    """It holds your messages, your notes and your usage, and only you get it."""
    store, server, member = use.core.store, use.place.server, use.call.caller.id
    await expire_server(use.core, server)
    entries = await store.history.by_author(server, member)
    about = {
        "server": server,
        "author_id": member,
        "opted_out": await store.members.opted_out(server, member),
        "ignored": member in use.state.ignored,
        "reactions": await store.reactions.by_member(server, member),
        "usage": [row._asdict() for row in await store.ledger.spending(server, member=member)],
    }
    pages = [bytearray()]
    for line in (json_line(about), *map(history_line, entries)):
        if len(pages[-1]) + len(data := f"{line}\n".encode()) > _FILE_BYTES:
            pages.append(bytearray())
        pages[-1] += data
    files = tuple(File(f"your-data-{number}.txt", bytes(page)) for number, page in enumerate(pages, 1))
    held = counted(len(entries), "message or note", "messages and notes")
    return Answer(f"I have {held} of yours on this server: one on each line, after a line about you.", files=files)


@Command("forget-me", "Erase all that I have of yours", (CONFIRM,), common=True, run_late=True, always_allowed=True)
async def forget_me(use: Invocation) -> Answer:
    """It first says what would go. It cannot be undone. To keep new messages out as well, use `opt-out`."""
    core, server, member = use.core, use.place.server, use.call.caller.id
    selection = Selection(server, author_id=member)
    if not use.confirmed:
        held = counted(await core.store.eraser.count(selection), "message")
        answers = _answers(await core.store.eraser.count_answers(selection))
        return preview(
            f"This would erase your {held}{answers} on this server, with your notes, what others forwarded of yours, "
            "the names that you gave to threads, my replies that used them, and every summary and fact made from "
            "them. It cannot be undone.",
            "Forget me",
            "forget-me confirm",
        )
    await core.store.members.leave(server, member, use.time)
    await core.store.reactions.forget(server, member)
    erased = await erase(core, selection, thorough=True, audit_entry=use.audit_entry("forget-me", server))
    replies = counted(erased.replies, "reply", "replies")
    return Answer(
        f"Erased {counted(erased.selected, 'message')}{_answers(erased.answers)} of yours and {replies} of mine. "
        "What you say to me from now on is stored again, unless you use `/memory opt-out`."
    )


@Command("opt-out", "Stop me storing your messages", common=True, run_late=True, always_allowed=True, chooses=_opting)
async def opt_out(use: Invocation) -> Answer:
    """I still answer you. What I already have of yours stays until you use `forget-me`."""
    await use.core.store.members.choose(use.place.server, use.call.caller.id, True, use.time)
    await erase_passages(use.core, use.place.server, use.call.caller.id)
    return Answer(
        "I will still answer you on this server, but store nothing more that you say. Where others forwarded "
        "your words, or you named their thread, I have taken that out of their messages. "
        "`/memory forget-me` erases what I already have, and `/memory opt-in` undoes this."
    )


@Command("opt-in", "Let me store your messages again", run_late=True, chooses=_opting)
async def opt_in(use: Invocation) -> Answer:
    """It applies to what you say from then on."""
    await use.core.store.members.choose(use.place.server, use.call.caller.id, False, use.time)
    return Answer("I will remember what you say to me on this server from now on.")


@Command("wipe", "Erase what I remember", (_WIPED, CONFIRM), rank=Rank.ADMIN, open_if=_in_own_dm, run_late=True)
async def wipe(use: Invocation) -> Answer:
    """It first says what would go. It cannot be undone, and `learn` does not read it again. Chat and settings stay."""
    core, place, scope = use.core, use.place, use.text("scope", "here")
    if scope == "here" and use.call.with_threads and not use.call.message_id:
        scope = "channel"
    selection, target, where = {
        "here": (Selection(place.server, sessions=(place.session,)), place.session, "here"),
        "channel": (Selection(place.server, channel=place.channel), place.channel, "in this channel and its threads"),
        "server": (Selection(place.server), place.server, "on this whole server"),
    }[scope]
    notes = "The channel's notes stay." if scope == "here" and place.pool != place.session else "Notes go too."
    documents = await wiped_with(use, selection)
    if not use.confirmed:
        held, words = counted(await core.store.eraser.count(selection), "message"), f"wipe {scope} confirm"
        held += _answers(await core.store.eraser.count_answers(selection)) + documents
        return preview(
            f"This would erase {held} {where}, every summary and fact made from them, and my replies elsewhere that "
            f"used them. {notes} It cannot be undone, and `/memory learn` does not read these again.",
            "Wipe",
            words,
        )
    erased = await erase(core, selection, thorough=True, audit_entry=use.audit_entry(f"wipe {scope}", target))
    replies = erased.replies
    also = f", and {counted(replies, 'reply', 'replies')} of mine elsewhere that used them" if replies else ""
    gone = counted(erased.selected, "message") + _answers(erased.answers) + documents
    return Answer(f"Erased {gone} {where}{also}. Settings and opt-outs stay as they were.")


def _answers(number: int) -> str:
    return f" and {counted(number, 'official answer')}" if number else ""
