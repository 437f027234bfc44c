"""Tells who is staff. That changes, so it is asked when memory is read, and never stored with a message."""

import asyncio
import logging
from collections.abc import Collection, Mapping, Sequence

from bot.concurrency.tasks import Tasks
from bot.domain.audience import Membership
from bot.domain.commands import Call, Rank
from bot.domain.messages import Message
from bot.domain.notes import note_rank, pinned_as_staff
from bot.domain.places import Place
from bot.domain.ports import MemberReader, Platform
from bot.settings.policy import Policy

_WAIT_SECONDS = 1.5


class Staff:
    def __init__(self, platforms: Mapping[str, Platform]) -> None:
        self._platforms = platforms
        self.lookups = Tasks(logging.INFO)  # One that outlasts the wait goes on, and fills the adapter's cache.
        self._overdue: set[str] = set()  # These servers have such a lookup, and nobody waits again until it ends.

    def known(self, server: str, policy: Policy) -> frozenset[str]:
        """Returns those who are known to be staff without asking the platform."""
        reader, roles = self._reader(server), _named(policy, "role")
        members = reader.known_members(server) if reader else {}
        return _named(policy, "member") | {member for member, rights in members.items() if _counts(rights, roles)}

    async def among(
        self, server: str, policy: Policy, ids: Collection[str], presumed: Collection[str] = ()
    ) -> frozenset[str]:
        """Returns those of these members who are staff. Of those whom the platform cannot tell, only `presumed` are."""
        named, roles = _named(policy, "member"), _named(policy, "role")
        members = await self._look_up(server, set(ids) - named - {""}, roles)
        return frozenset(
            one for one in ids if one in named or (_counts(members[one], roles) if one in members else one in presumed)
        )

    async def rank(self, call: Call, policy: Policy) -> Rank:
        if call.is_admin:
            return Rank.ADMIN
        caller, roles = call.caller.id, _named(policy, "role")
        if call.membership and (call.membership.roles or not roles):  # Slack gives no user groups with a call.
            is_staff = caller in _named(policy, "member") or _counts(call.membership, roles)
        else:
            is_staff = bool(await self.among(call.place.server, policy, [caller]))
        return Rank.STAFF if is_staff else Rank.ANYONE

    async def notes_of_staff(self, server: str, policy: Policy, notes: Sequence[Message]) -> list[Message]:
        presumed = {note.author_id for note in notes if pinned_as_staff(note)}
        staff = await self.among(server, policy, {note.author_id for note in notes}, presumed)
        return [note for note in notes if note.author_id in staff]

    async def usable(self, server: str, policy: Policy, messages: Sequence[Message], asker: str) -> list[Message]:
        """Leaves out the notes that are only for somebody else. Other messages pass."""
        others = [one for one in messages if one.role == "note" and one.author_id != asker]
        if policy.notes != "staff" or not others:
            return list(messages)
        if Place(server).kind.local or not self._reader(server):  # Nothing here can ever tell an author's rank.
            others = [note for note in others if note_rank(note)]
        private = set(others).difference(await self.notes_of_staff(server, policy, others))
        return [one for one in messages if one not in private]

    def _reader(self, server: str) -> MemberReader | None:
        platform = self._platforms.get(server.partition(":")[0])
        # `isinstance(MemberReader)` is slow on 3.11.
        return platform.reader if platform and hasattr(platform.reader, "known_members") else None  # type: ignore[return-value]

    async def _look_up(self, server: str, ids: Collection[str], roles: Collection[str]) -> Mapping[str, Membership]:
        if not (ids and (reader := self._reader(server))):
            return {}
        if server in self._overdue:
            return reader.known_members(server)
        lookup = self.lookups.spawn("Looking up who is staff", reader.members(server, ids, roles))
        await asyncio.wait([lookup], timeout=_WAIT_SECONDS)
        if not lookup.done():
            self._overdue.add(server)
            lookup.add_done_callback(lambda _: self._overdue.discard(server))
        elif not lookup.cancelled() and not lookup.exception():
            return lookup.result()
        return reader.known_members(server)


def _named(policy: Policy, kind: str) -> frozenset[str]:
    return frozenset(one.id for one in policy.staff or () if one.kind == kind)


def _counts(rights: Membership, roles: frozenset[str]) -> bool:
    return rights.is_admin or rights.moderates or not roles.isdisjoint(rights.roles)
