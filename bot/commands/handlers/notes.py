"""`remember` and `forget`."""

import re
import secrets
from collections.abc import Sequence

from bot.commands.invocation import Invocation, speaker_label
from bot.commands.spec import Command, Option
from bot.domain import limits, notices
from bot.domain.commands import Answer
from bot.domain.errors import InputError
from bot.domain.links import message_links
from bot.domain.messages import Message, Said
from bot.domain.notes import note_number, notes_cost
from bot.domain.text.strings import counted, plain
from bot.domain.transcript import day
from bot.forgetting.erase import delete_messages

WRITTEN_BY = ", written by "  # In the audit log, a member's id follows this.
_KINDS = {"user": "a message", "assistant": "a reply of mine"}
_WHICH = Option("text", "Its number, its link or its exact text")


def note_label(note: Message) -> str:
    return f"{plain(note_number(note))}, by {speaker_label(note)}"


async def list_notes(use: Invocation, notes: Sequence[Message]) -> list[str]:
    """A member sees the notes that their answers use. Staff see all, since they may have to remove one."""
    shared = await use.core.staff.usable(use.place.server, use.policy, notes, "")
    shown = [note for note in notes if note in shared or note.author_id == use.call.caller.id or use.rank]
    only = {note.id: "" if note in shared else " (used only in answers to them)" for note in shown}
    shown = await (await use.reader(wide=False)).vouched(shown) if shown else []
    lines = [f"- {note_label(note)}{only[note.id]}: {plain(note.text)}" for note in shown]
    if use.call.is_admin and notes_cost(shared, use.core.count) > use.policy.tokens // 4:
        lines.append("The notes take more than a quarter of `tokens`, so some are left out of prompts.")
    return ["**Notes**", *lines] if lines else []


@Command("remember", "Pin a note for this channel and its threads", (Option("text", "The note"),))
async def remember(use: Invocation) -> Answer:
    """I see the notes with every question here. By default, only staff's notes are used in answers to others."""
    core, policy, text = use.core, use.policy, use.text("text")
    if policy.notes == "admin" and not use.call.is_admin:
        raise InputError("only an admin can pin notes here")
    if not policy.respond:
        raise InputError("I am turned off in this channel, so I store nothing here")
    if len(text) > limits.NOTE_CHARACTERS:
        raise InputError(f"a note can have up to {limits.NOTE_CHARACTERS:,} characters; got {len(text):,}")
    said = Said(secrets.token_hex(6), use.call.caller, text, core.clock())
    rank = use.rank.name.lower() if use.rank else "member"
    shared = await core.staff.usable(use.place.server, policy, use.state.notes, said.author.id)
    apart = {note.author_id for note in use.state.notes if note not in shared}
    number = note_number(await core.store.notes.add(use.place, said, core.count, policy.tokens // 4, rank, apart))
    where = "this private thread" if use.place.private else "this channel and its threads"
    only = " I will use it only in answers to you, since you are not staff." * (
        policy.notes == "staff" and not use.rank
    )
    return Answer(f"Pinned as note {number} for {where}.{only} `/memory forget {number}` removes it.")


@Command("forget", "Erase a note or a message from my memory", (_WHICH,), run_late=True, always_allowed=True)
async def forget(use: Invocation) -> Answer:
    """You can erase your own, and staff anybody's. The message itself stays in the chat."""
    core, caller = use.core, use.call.caller
    named = await _named(use)
    own = [message for message in named if message.author_id == caller.id and message.role != "assistant"]
    if not (chosen := own or (named if use.rank else [])):
        # One answer for both cases, so that nobody can test what other people's messages say.
        raise InputError(
            "I found no such note or message that you may remove. Name it by its number, its link or its exact text; "
            "only its author or staff can remove it"
        )
    places = await core.store.history.places([message.session for message in chosen])
    for message in chosen:
        what = f"a note (number {note_number(message)})" if message.role == "note" else _KINDS[message.role]
        author = "" if message.role == "assistant" else f"{WRITTEN_BY}{message.author_id}"
        entry = use.audit_entry(f"forget {what} of {day(message.time, use.policy.timezone)}{author}", message.session)
        await delete_messages(core, places[message.session], [message.external_id], entry)
    noun = "note" if all(message.role == "note" for message in chosen) else "message"
    number = len({message.external_id for message in chosen})
    advice = f" {notices.HOW_TO_CORRECT}" * any(message.role == "assistant" for message in chosen)
    return Answer(f"Forgot {counted(number, noun)}, and everything that I made from it.{advice}")


async def _named(use: Invocation) -> list[Message]:
    text, place = use.text("text"), use.place
    if notes := [note for note in use.state.notes if text.lstrip("#") == note_number(note) or text == note.text]:
        return notes
    if re.fullmatch(r"#?\d{1,3}", text):  # This names a note that is gone, never a message that says "1".
        return []
    link = next((link for link in message_links(text, place) if link.message_id), None)
    external_id = link.message_id if link else text
    pools = {place.pool, place.channel, *(await use.reader()).reach.pools}
    found = await use.core.store.history.matching(place.server, list(pools), external_id, text)
    if link or not place.kind.local:
        return found
    # An imported id is unique only within its session.
    return [message for message in found if message.session == place.session] or found[:1] * (len(found) == 1)
