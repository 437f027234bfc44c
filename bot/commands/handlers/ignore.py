"""`/knowledge ignore` and `unignore`."""

import time

from bot.commands.invocation import Invocation
from bot.commands.spec import Command, Option
from bot.domain.commands import Answer, Rank
from bot.domain.errors import InputError
from bot.domain.text.strings import plain
from bot.domain.transcript import day

_MEMBER = (Option("text", "The member's mention"),)


def _choice(use: Invocation) -> tuple[str, str]:
    return "ignore", use.member("text").id


async def _member(use: Invocation, verb: str) -> tuple[str, str]:
    """Returns the id and the name of a member about whom the caller may decide."""
    core, server, mention = use.core, use.place.server, use.member("text")
    stored = (await core.store.members.names(server, [mention.id])).get(mention.id)
    if not stored and mention.text.removeprefix("@") == core.own_name(use.place):
        raise InputError("that is me; to put a reply of mine right, use `/knowledge correct`")
    if not (stored or mention.text or mention.id in use.state.ignored):
        raise InputError(f"I know no member with the id {plain(mention.id)}; type @ and pick from the list")
    name = plain(stored or str(mention).removeprefix("@"))
    if use.rank < Rank.ADMIN and await core.staff.among(server, use.policy, [mention.id]):
        raise InputError(f"{name} is staff, so only an admin can {verb} them")
    return mention.id, name


@Command(
    "ignore", "Keep a member's words out of other people's answers", _MEMBER, slash="knowledge", rank=Rank.STAFF,
    run_late=True, chooses=_choice,
)  # fmt: skip
async def ignore(use: Invocation) -> Answer:
    """It holds at once, on the whole server, for their messages and notes and for my replies that repeat them.

    Nothing is erased. They can still ask me, and their own answers still use their own words.
    """
    (member, name), core = await _member(use, "ignore"), use.core
    entry = use.audit_entry(f"ignore <@{member}>", use.place.server)
    if not await core.store.ignored.add(use.place.server, member, entry, core.jobs_due(["summary"])):
        return Answer(f"I already ignore {name}. `/knowledge unignore` ends that.")
    core.last_ignore[use.place.server] = time.monotonic()
    core.work_due.set()
    return Answer(
        f"I now leave the messages and notes of {name} out of everybody else's answers on this server. "
        "Nothing is erased, and `/knowledge unignore` ends it."
    )


@Command(
    "unignore", "Use an ignored member's words again", _MEMBER, slash="knowledge", rank=Rank.STAFF, run_late=True,
    chooses=_choice,
)  # fmt: skip
async def unignore(use: Invocation) -> Answer:
    """What they wrote while they were ignored is used too. `/knowledge list` shows staff who is ignored."""
    (member, name), core = await _member(use, "unignore"), use.core
    entry = use.audit_entry(f"unignore <@{member}>", use.place.server)
    if not await core.store.ignored.remove(use.place.server, member, entry, core.jobs_due(["summary"])):
        return Answer(f"I do not ignore {name}. `/knowledge list` shows whom I do.")
    core.work_due.set()
    return Answer(f"The messages and notes of {name} can feed everybody's answers again.")


async def ignored_lines(use: Invocation) -> list[str]:
    """Each line has the member's id, by which one who has left can be named."""
    if not (since := await use.core.store.ignored.of_server(use.place.server)):
        return []
    names = await use.core.store.members.names(use.place.server, since)
    lines = [
        f"- {plain(names.get(member, 'A member'))} ({plain(member)}), since {day(moment, use.policy.timezone)}"
        for member, moment in since.items()
    ]
    return ["**Ignored members**", *lines]
