"""Decides whose ✅ marks a message as a solution, and keeps the marks."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice
from typing import Protocol

from bot.concurrency.retry import pauses
from bot.concurrency.tasks import Tasks, report
from bot.core import Core
from bot.domain.errors import PlatformError
from bot.domain.messages import Incoming, Message, Reaction, ReactionKind, Said
from bot.domain.places import Place
from bot.domain.ports import SolvedTags
from bot.domain.records import AuditEntry
from bot.domain.turns import SessionState
from bot.memory.search.question_forms import asks
from bot.memory.trust import STANDING_SECONDS
from storage.tables.reactions import Mark

MARKED, UNMARKED = "mark a solution", "unmark a solution"  # The audit log has these words.
_ABOVE = 20  # An answer with no reply link is at most so many messages below its question.
_LOOKUP_SECONDS = 15
_LOOKS, _MOST_WAITING = 12, 1000  # A reaction waits for its message for about half a minute.


class Settle(Protocol):
    async def __call__(self, *, late: bool) -> bool:
        """Stores a reaction if it counts. Returns False if its message may yet be stored."""


class LiveMarks:
    """Follows reactions as they are made and removed."""

    def __init__(self, core: Core) -> None:
        self._core, self.waiting = core, Tasks()
        self._latest: dict[tuple[str, str, Reaction], object] = {}  # A removal takes the key of one that is under way.

    async def add(self, place: Place, message_id: str, member: str) -> None:
        core, reaction, now = self._core, Reaction("solution", member), self._core.clock()

        async def settle(*, late: bool) -> bool:
            if not (copies := await stored(core, place, message_id)):
                return False
            edits = await core.store.reactions.edit_times([one.id for one in copies]) if late else {}
            state = await core.store.turns.session_state(place)
            if member not in state.ignored and all(time <= now for time in edits.values()):
                staff = await _staff(core, state, [member])
                if await counts(core, copies, member, staff) and self.stands(place, message_id, reaction):
                    await mark(core, copies, member, now, is_staff=member in staff)
            return True

        await self.follow(place, message_id, reaction, settle)

    async def follow(self, place: Place, message_id: str, reaction: Reaction, settle: Settle) -> None:
        """A reaction can come before its message is stored, so it is tried for a while."""
        key, attempt = (place.server, message_id, reaction), object()
        self._latest[key] = attempt

        def end() -> None:
            if self._latest.get(key) is attempt:
                del self._latest[key]

        async def wait_for_message() -> None:
            try:
                for pause in islice(pauses(0.05, 5), _LOOKS):
                    await asyncio.sleep(pause)
                    if self._latest.get(key) is not attempt or await settle(late=True):
                        break
            finally:
                end()

        try:
            if not await settle(late=False) and len(self.waiting) < _MOST_WAITING:
                self.waiting.spawn(f"A reaction in {place.session}", wait_for_message())
                return
        except BaseException:
            end()
            raise
        end()

    def stands(self, place: Place, message_id: str, reaction: Reaction) -> bool:
        return (place.server, message_id, reaction) in self._latest

    def withdraw(self, place: Place, message_id: str, kinds: Collection[ReactionKind], member: str) -> None:
        for key in [key for key in self._latest if key[:2] == (place.server, message_id)]:
            if key[2].kind in kinds and member in ("", key[2].member_id):
                del self._latest[key]

    async def remove(self, place: Place, message_id: str, member: str = "") -> None:
        """Without a member, everybody's reactions go, and what was marked by the command stays."""
        core, server = self._core, place.server
        self.withdraw(place, message_id, ["solution"], member)
        if copies := await stored(core, place, message_id):
            entry = AuditEntry(core.clock(), member, UNMARKED, copies[0].session) if member else None
            await core.store.reactions.remove(server, copies, "solution", member, entry, commands_too=bool(member))


async def stored(core: Core, place: Place, message_id: str) -> list[Message]:
    in_threads = place.kind.thread_in_channel_id and not place.parent
    return await core.store.reactions.copies(place, message_id, in_threads=in_threads)


async def counts(
    core: Core, copies: Sequence[Message], member: str, staff: Collection[str], quoted: Said | None = None
) -> bool:
    """The past is read newest first, so what a message replies to may so far be known only as `quoted`."""
    answer = copies[0]
    if answer.role != "user" or answer.author_id == member:
        return False
    return member in staff or await _asked(core, answer, member, quoted)


async def mark(
    core: Core, copies: Sequence[Message], member: str, time: float, *, is_staff: bool, by_command: bool = False
) -> bool:
    """Returns False if the mark was not stored. Only staff or its opener can have a thread tagged as solved."""
    store, server = core.store, Place(copies[0].session).server
    new = Mark([one.id for one in copies], Reaction("solution", member))
    entry = AuditEntry(time, member, MARKED, copies[0].session)
    if not await store.reactions.add(server, new, entry, by_command=by_command):
        return False
    for place in (await store.history.places([one.session for one in copies])).values():
        platform = core.connection(place)
        if not (place.parent and platform and isinstance(platform.sender, SolvedTags)):
            continue
        if is_staff or await _opener(core, place) == member:
            try:
                await platform.sender.tag_solved(place)
            except PlatformError as error:
                report(f"Tagging {place.session} as solved", error)
    return True


async def learn(core: Core, messages: Sequence[Incoming], read_at: float) -> None:
    """Brings the marks of messages from the past into line with the reactions that the platform showed."""
    store, by_place = core.store, defaultdict[Place, list[Incoming]](list)
    for one in messages:
        by_place[one.place].append(one)
    for place, here in by_place.items():
        held = await store.reactions.on(place.session, [one.said.id for one in here], read_at)
        shown = {(one.said.id, reaction) for one in here for reaction in one.reactions}
        for message_id, (kind, member) in held - shown:
            if kind == "solution" and (copies := await store.reactions.copies(place, message_id)):
                await store.reactions.remove(place.server, copies, kind, member)
        # Nothing tells whether a ✅ came before an edit or after it, so the new words must have stood by themselves.
        new = [
            (one, reaction)
            for one in here
            for reaction in one.reactions
            if reaction.kind == "solution"
            and (one.said.id, reaction) not in held
            and one.said.edited <= max(read_at - STANDING_SECONDS, 0)
        ]
        if not new:
            continue
        state = await store.turns.session_state(place)
        members = {reaction.member_id for _, reaction in new} - state.ignored
        staff, marks = await _staff(core, state, members), []
        for one, reaction in new:
            copies = await store.reactions.copies(place, one.said.id) if reaction.member_id in members else []
            if copies and await counts(core, copies, reaction.member_id, staff, one.quoted):
                marks.append((Mark([copy.id for copy in copies], reaction), one.said.time))
        if marks:
            await store.reactions.add_past(place.server, marks, read_at)


async def _staff(core: Core, state: SessionState, members: Collection[str]) -> Collection[str]:
    """A mark is judged only once, so it waits longer for the platform than a reply does."""
    among = partial(core.staff.among, state.place.server, core.policy(state.place, state.settings), members)
    if len(staff := await among()) == len(members) or not core.staff.lookups:
        return staff
    await core.staff.lookups.wait_for_current(_LOOKUP_SECONDS)
    return await among()


async def _asked(core: Core, answer: Message, member: str, quoted: Said | None) -> bool:
    """The member opened the thread, or asked what the message replies to, or asked something shortly above it."""
    history = core.store.history
    place = await core.store.sessions.locate(Place(answer.session))
    if place.parent and await _opener(core, place) == member:
        return True
    if answer.reply_to:
        held = await history.find(answer.session, answer.reply_to)
        question, asker = (held, held.author_id) if held else (quoted, quoted and quoted.author.id)
        # A report of a fault often has no question form. Inside a conversation, such words are more likely advice.
        return bool(question and asker == member and (asks(question.text) or not (place.parent or question.reply_to)))
    above = await history.visible(await history.beside(answer.session, (answer.position, answer.id), -_ABOVE))
    return any(
        one.author_id == member and answer.time - one.time <= STANDING_SECONDS and asks(one.text) for one in above
    )


async def _opener(core: Core, thread: Place) -> str | None:
    roots = await core.store.reactions.copies(thread, thread.root_id)
    return roots[0].author_id if roots else None
