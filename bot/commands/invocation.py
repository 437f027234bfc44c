"""What a command's handler is given."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Literal

from bot.core import Core
from bot.domain import notices
from bot.domain.commands import Answer, Button, Call, Options, Rank
from bot.domain.errors import InputError
from bot.domain.mentions import Mention, read_mentions
from bot.domain.messages import STAFF_MARK, Message
from bot.domain.notes import note_number
from bot.domain.places import Place
from bot.domain.records import AuditEntry
from bot.domain.staff_mark import is_marked
from bot.domain.text.strings import excerpt, plain
from bot.domain.transcript import day
from bot.domain.turns import SessionState
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.settings.policy import SETTINGS, Policy
from bot.turn.context import Shared
from bot.turn.kinds import Kind
from bot.turn.run import answer_privately

_MEMBER_ID = re.compile(r"[0-9]{15,20}|[UW](?=[A-Z]*[0-9])[A-Z0-9]{8,}")


@dataclass(frozen=True, slots=True)
class Invocation:
    core: Core
    call: Call
    options: Options
    state: SessionState
    policy: Policy
    shared: Shared | None = None
    rank: Rank = Rank.ANYONE  # This is the caller's. Unlike the call's, it knows of staff.

    @property
    def place(self) -> Place:
        return self.state.place

    @property
    def confirmed(self) -> bool:
        return self.options.get("confirm") is True

    @property
    def time(self) -> float:
        """A command that was missed takes effect from when it was typed."""
        return self.call.missed_at or self.core.clock()

    def text(self, option: str, default: str = "") -> str:
        return str(self.options.get(option, default))

    def member(self, option: str) -> Mention:
        """Reads an option that mentions one member. An id will do, since one who has left cannot be mentioned."""
        if _MEMBER_ID.fullmatch(text := self.text(option)):
            return Mention("member", text)
        if len(found := read_mentions(text, ["member"], self.call.mentions)) != 1:
            raise InputError(f"mention one member; got {len(found)}")
        return found[0]

    async def spell(self, name: str, policy: Policy | None = None) -> str:
        """Gives a setting's value with the names of the members in it, as far as they are known."""
        policy, setting = policy or self.policy, SETTINGS[name]
        if not (setting.kind.mentions and (mentions := getattr(policy, setting.attribute))):
            return policy.spell(name)
        stored = await self.core.store.members.names(self.place.server, [one.id for one in mentions])
        names = {key: f"@{name}" for key, name in stored.items()} | {one.id: one.text for one in self.call.mentions}
        return ", ".join(names.get(one.id) or str(one) for one in mentions)

    def audit_entry(self, action: str, target: str) -> AuditEntry:
        return AuditEntry(self.time, self.call.caller.id, action, target)

    async def reader(self, place: Place | None = None, *, wide: bool = True, named: bool = False) -> Reader:
        """A command may show only what a prompt in this place, or in the given thread, could hold."""
        state = replace(self.state, place=place or self.place)
        return await open_reader(self.core, state, self.policy, self.call.caller.id, wide=wide, named=named)

    def require_respond(self) -> None:
        if not self.policy.respond:
            raise InputError("I am turned off in this channel, so ask in another")

    async def consult(self, text: str, kind: Kind) -> str | None:
        """Returns the model's private answer or a notice, or None if the model has nothing to say."""
        core, caller, rate = self.core, self.call.caller, self.policy.member_rate
        if rate and await core.store.members.throttle(self.place.server, caller.id, rate, core.clock()):
            return notices.too_fast(rate)
        assert self.shared
        return await answer_privately(self.shared, self.state, caller, text, kind)

    async def sessions_here(self) -> list[str]:
        if not self.call.with_threads:
            return [self.place.session]
        return [place.session for place in await self.core.store.sessions.within(self.place.server, self.place.channel)]

    def cite(self, message: Message, place: Place, length: int = 160) -> str:
        """One line of Markdown that names a message and links to it."""
        date, link = day(message.time, self.policy.timezone), self.core.link(place, message.external_id)
        where = f"[{date}]({link})" if link else f"{date}, id {plain(message.external_id)}"
        if message.role == "note":
            where = f"{date}, number {plain(note_number(message))}"
        speaker = plain(self.core.own_name(place)) if message.role == "assistant" else speaker_label(message)
        return f"{speaker} ({where}): {excerpt(message.text, length)}"


def speaker_label(message: Message) -> str:
    """Staff have a mark in bold, which no name can be."""
    return "**staff** " * is_marked(message) + plain(message.speaker.removeprefix(STAFF_MARK))


Handler = Callable[[Invocation], Awaitable[Answer]]


def preview(text: str, label: str, words: str, style: Literal["primary", "danger"] = "danger") -> Answer:
    """Asks the caller to confirm, with a button if the words fit on one."""
    button = Button(label, words, style=style) if len(words) <= 60 else None
    return Answer(f"{text} To go ahead: `/memory {words}`", button=button)
