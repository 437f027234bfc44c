"""The buttons under an automatic answer, and under a note to staff."""

import asyncio
from dataclasses import replace

from bot.commands.handlers.correct import correct
from bot.commands.invocation import Invocation
from bot.commands.spec import Command, Option
from bot.desk.hand_offs import NOBODY
from bot.domain import notices
from bot.domain.commands import Answer, Rank
from bot.domain.errors import InputError
from bot.domain.outbox import CALL, NOTE, State
from bot.domain.places import Place
from bot.turn.staff_channel import may_tell_staff
from storage.tables.desk import Reply

_POLLS, _POLL_SECONDS = 100, 0.05
_GONE = "I no longer have that reply, so nothing was changed"
_REPLY = Option("reply", "The id of the reply's post", required=False)


@Command(notices.SOLVED_BUTTON.words, "Say that a reply solved it", hidden=True, slow=True)
async def solved(use: Invocation) -> Answer:
    reply, member = await _pressed(use), use.call.caller.id
    if member != reply.asker and use.rank < Rank.STAFF:
        raise InputError("only the member who asked, or staff, can say that it is solved. You can react with 👍")
    rate, message = use.core.store.desk.rate, reply.message
    if not await rate(use.place.server, message, message.external_id, "solved", member, use.time, tell=False):
        opted_out = await use.core.store.members.opted_out(use.place.server, member)
        raise InputError(notices.OPTED_OUT if opted_out else _GONE)
    return Answer("Thank you. I have counted it as solved.")


@Command(notices.HELP_BUTTON.words, "Call a person", (_REPLY,), hidden=True, slow=True)
async def call_person(use: Invocation) -> Answer:
    core, reply = use.core, await _pressed(use)
    if use.call.caller.id != reply.asker:
        raise InputError("only the member who asked can call a person here")
    if reply.asker in use.state.ignored or not use.policy.respond:
        return Answer("I have called nobody. Please mention a moderator yourself.")
    tell = await may_tell_staff(core, reply.place, use.policy)
    first = await core.store.desk.call(use.place.server, reply.message, reply.asker, use.time, tell=tell)
    if first is None:
        return Answer("I have called nobody, as there have been many calls this hour. Please try again later.")
    core.posts_due.set()
    called, have = await _outcome(use, reply, CALL), "I have" if first else "I have already"
    if called == "sent":
        return Answer(f"{have} called a person. They will answer here when they can.")
    told = await _outcome(use, reply, NOTE) if tell and called != "waiting" else None
    if told == "sent":
        return Answer(f"{have} told the staff, without pinging anybody, so it may take a while.")
    if "waiting" in (called, told):
        return Answer("I have not got through to anybody yet, and will keep trying.")
    if "failed" in (called, told):
        return Answer("I could not post the call, so nobody has been told. Please mention a moderator yourself.")
    return Answer(NOBODY)


@Command(
    "reply-correct", "Correct a reply of mine", (replace(_REPLY, required=True), Option("text", "The right answer")),
    rank=Rank.STAFF, hidden=True,
)  # fmt: skip
async def correct_noted(use: Invocation) -> Answer:
    store, post = use.core.store, use.text("reply")
    if not (session := await store.desk.noted_in(use.place.server, post)):
        raise InputError(f"{_GONE}. `/knowledge answer` gives me the right answer without it")
    link = use.core.link(await store.sessions.locate(Place(session)), post) or post
    return await correct(replace(use, options={"link": link, "text": use.text("text")}))


async def _pressed(use: Invocation) -> Reply:
    """A reply is known by its posts only a moment after they show."""
    desk = use.core.store.desk
    for _ in range(_POLLS):
        answering = await desk.is_answering(use.place)
        if reply := await desk.reply(use.place, use.text("reply", use.call.pressed)):
            return reply
        if not answering:
            raise InputError(_GONE)
        await asyncio.sleep(_POLL_SECONDS)
    raise InputError("I am still writing here, so please press it again in a moment")


async def _outcome(use: Invocation, reply: Reply, kind: str) -> State | None:
    """Waits briefly for the post, so that the member is told what did happen."""
    for _ in range(_POLLS):
        owed = await use.core.store.outbox.get(use.place.server, kind, reply.message.external_id, reply.message.session)
        if not owed or owed.state != "waiting" or owed.failures:
            break
        await asyncio.sleep(_POLL_SECONDS)
    return owed.state if owed else None
