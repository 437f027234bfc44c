"""`/knowledge correct`."""

import asyncio
from collections.abc import Sequence

from bot.commands.invocation import Invocation
from bot.commands.official_answers import put_in_force
from bot.commands.spec import Command, Option
from bot.concurrency.tasks import report
from bot.domain import limits, notices
from bot.domain.commands import Answer, Rank
from bot.domain.conversations import is_document
from bot.domain.errors import InputError, PlatformError
from bot.domain.links import is_of_another_server, message_links, without_links
from bot.domain.messages import Message, Said
from bot.domain.official_answers import ANSWER, check_text
from bot.domain.places import Place
from bot.domain.records import Erased
from bot.domain.text.strings import excerpt, plain
from bot.domain.turns import UNSENT
from bot.forgetting.erase import delete_messages
from bot.memory.explanation import last_reply
from bot.memory.overruled import find_overruled, with_topic
from bot.memory.reach import find_member_reach, hides_past
from storage.tables.corrected_replies import Correcting

_OPTIONS = (Option("link", "The link to my reply, or `last` for my last one here"), Option("text", "The right answer"))
_POLLS, _POLL_SECONDS = 30, 0.1  # A reply is known by its posts only once it is whole.
_INSTEAD = "To give the right answer without it, use `/knowledge answer`"
_GROWING = "I am still writing a reply there. Correct it once it is whole; nothing was changed"
# One answer serves all these cases, so that nobody can test what a channel holds that they cannot read.
_NOT_FOUND = (
    "I have no reply stored under that link, and nothing was changed. It may be a member's message or a notice, be of "
    "another server, or have been erased with its question. Correct a reply in a private thread or channel from there. "
    f"{_INSTEAD}"
)


@Command("correct", "Correct a reply of mine", _OPTIONS, slash="knowledge", rank=Rank.STAFF, menu="Correct this answer")
async def correct(use: Invocation) -> Answer:
    """I edit the reply, and your text becomes the official answer to its question, for those who can read the reply.

    For such questions I no longer recall the wrong answer or what it rested on. `/knowledge remove` undoes that.
    """
    core, text = use.core, use.text("text")
    check_text("right answer", text)
    reply, place = await _named_reply(use)
    if not (core.config.allows(place) and (await core.policy_at(place)).respond):
        raise InputError("I am turned off in that channel, so I store nothing there")
    if not (request := reply.reply_to and await core.store.history.find(reply.session, reply.reply_to)):
        raise InputError(f"that post answers no question that I have stored, and nothing was changed. {_INSTEAD}")
    asked = await with_topic(core.store, place, request)
    question = question_of(asked)
    overruled = await find_overruled(core.store, reply, question, text)
    change = Correcting(reply, asked, question, Said(ANSWER, use.call.caller, text, use.time), overruled)
    jobs_due = core.jobs_due(("summary", "facts"))
    added, posts = await core.store.corrected_replies.correct(place, change, core.count, jobs_due)
    for tell in core.on_erased:
        tell(place.server, Erased(frozenset([reply.id]), frozenset([reply.session])))
    core.scrub_due.set()
    edited = await _show(use, place, posts, notices.corrected(text, plain(use.call.caller.name)))
    await put_in_force(core, added)
    rested_on = await core.store.history.visible([one.message for one in overruled])
    standing = await core.store.official_answers.at([one.session for one in rested_on])
    others = "".join(
        f"\nThe reply rested on official answer {one.number}, which still stands for other readers and questions."
        for one in standing
    )
    if any(map(is_document, rested_on)):
        others += "\nThe reply rested on a page of the documentation. I leave that passage out of such answers."
    to = f"“{excerpt(question)}”" if place.pool == use.place.pool else "its question"  # Others may read this answer.
    return Answer(
        f"{edited} Your text is now official answer {added.number}, to {to}, for those who can read that reply. "
        f"`/knowledge remove {added.number}` erases it.{others}"
    )


def question_of(asked: Sequence[Message]) -> str:
    share = limits.OFFICIAL_QUESTION_CHARACTERS // len(asked) - 1
    texts = [" ".join(without_links(one.text[: 8 * share]).split()) for one in asked]
    return " ".join(text if len(text) <= share else text[:share].rsplit(" ", 1)[0] for text in texts).strip() or "?"


async def _named_reply(use: Invocation) -> tuple[Message, Place]:
    store, text, here = use.core.store, use.text("link"), use.place
    link = next(message_links(text, here), None)
    if text.lower() == "last":
        if not (trace := await last_reply(await use.reader(wide=False), await use.sessions_here())):
            raise InputError(f"I have no reply of mine stored here. {_INSTEAD}")
        if trace.reply.external_id.startswith(UNSENT):
            raise InputError(_GROWING)
        sessions, post = [trace.reply.session], trace.reply.external_id
    elif is_of_another_server(text, here):
        raise InputError("that link leads to another server; nothing was changed")
    elif link and link.message_id:
        sessions, post = link
    elif not link and (await store.history.find(here.session, text)):
        sessions, post = [here.session], text
    else:
        how = "`last`, or the id that `why` shows" if here.kind.local else "the link that its menu copies, or `last`"
        raise InputError(f"{excerpt(text, 60)} is no link to a message. Name my reply by {how}; nothing was changed")
    return await _stored_reply(use, sessions, post)


async def _stored_reply(use: Invocation, sessions: Sequence[str], post: str) -> tuple[Message, Place]:
    store, here, allowed = use.core.store, use.place, dict[str, bool]()
    for _ in range(_POLLS):
        # This is read first, as a turn may end between the two reads. A link need not name a thread of the channel.
        open_sessions = await store.turns.open_sessions(float("inf"))
        found = await store.history.matching(here.server, [], post, "")
        places = await store.history.places([*(one.session for one in found), *open_sessions])
        named = {name: one for name, one in places.items() if name in sessions or one.channel in sessions}
        allowed |= {one.pool: await may_read(use, one) for one in named.values() if one.pool not in allowed}
        readable = {name: one for name, one in named.items() if allowed[one.pool]}
        found = [one for one in found if one.session in readable]
        if reply := next((one for one in found if one.role == "assistant"), None):
            return reply, readable[reply.session]
        if found:
            raise InputError(f"that message is not a reply of mine; nothing was changed. {_INSTEAD}")
        if readable.keys().isdisjoint(open_sessions):
            raise InputError(_NOT_FOUND)
        await asyncio.sleep(_POLL_SECONDS)
    raise InputError(_GROWING)


async def may_read(use: Invocation, place: Place) -> bool:
    core, here = use.core, use.place
    if place.pool in (here.pool, here.channel) and not hides_past(core.platforms, here):
        return True
    reach = await find_member_reach(core.store, core.platforms, here, "server", use.call.caller.id)
    return place.pool in reach.pools and not reach.only_author


async def _show(use: Invocation, place: Place, posts: Sequence[str], text: str) -> str:
    """Makes the reply's posts show the text, and says how that went."""
    core = use.core
    sender = core.platforms[place.platform].sender
    parts, shown = sender.split(text), list(posts)
    try:
        for post, part in zip(posts, parts, strict=False):
            if not await sender.edit(place, post, part):
                await delete_messages(core, place, [post])
                return "That reply has been deleted, so I could not edit it."
        try:
            for number, part in enumerate(parts[len(posts) :], len(posts)):
                # Each correction has a key of its own, or the platform might take this for a repeated send.
                shown.append(await sender.post(place, part, f"correction:{posts[0]}:{use.time}", number))
        finally:
            if len(parts) != len(posts):
                await core.store.corrected_replies.set_posts(place, shown[: len(parts)])
        for post in posts[len(parts) :]:
            await sender.delete(place, post)
    except PlatformError as error:
        report(f"Correcting a reply in {place.session}", error)
        return f"I could not edit all of that reply ({plain(str(error))}). Correct it again later, or delete it."
    return "I have edited that reply."
