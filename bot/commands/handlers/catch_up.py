"""`catch-up`."""

import asyncio
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.commands.catch_up_request import read_request, within
from bot.commands.invocation import Invocation
from bot.concurrency.tasks import Tasks
from bot.domain.audience import Filter, Reach
from bot.domain.commands import Answer
from bot.domain.messages import Message
from bot.domain.model_calls import Completion
from bot.domain.records import CallUsage
from bot.domain.text.strings import counted, plain
from bot.domain.transcript import minute
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.catch_up.not_held import not_held
from bot.memory.catch_up.notes import NoteTaker
from bot.memory.catch_up.period import Period
from bot.memory.catch_up.prompt import member_task
from bot.memory.prompt.layout import Prompt
from bot.turn.catch_up import CatchUp, framed
from bot.turn.context import OpenTurn
from bot.turn.whole_thread import WholeThread

_DAY = 86_400
_PROGRESS_SECONDS = 3
_OWN_MESSAGES = 500  # the caller's newest, to which replies are looked for
_LISTED = 8  # links in one line


class _ForMember(CatchUp):
    purpose = "catch-up"

    def __init__(self, use: Invocation, reader: Reader, only: Filter, own: Collection[str]) -> None:
        """`own`: the ids of the caller's messages."""
        super().__init__(only)
        self._use, self._first, self._reach, self._own = use, [reader], reader.reach, own
        self._thread = WholeThread(use.core, use.state, use.policy) if _is_thread(use, reader.reach) else None
        self._for_caller: list[Message] = []

    @property
    def keeps_notes(self) -> bool:
        return not self._thread or self._thread.is_stored

    async def reader(self, turn: OpenTurn) -> Reader:
        """A later attempt may find fewer channels, and never more."""
        if self._first:
            return self._first.pop()
        reader = await super().reader(turn)
        return replace(reader, reach=within(reader.reach, self._reach.pools, self._reach.only_session))

    async def read(self, turn: OpenTurn, reader: Reader, taker: NoteTaker, tokens: int) -> Period:
        if not (thread := self._thread) or reader.reach.only_author:
            return await super().read(turn, reader, taker, tokens)
        unstored, taker = await thread.read(taker.most), replace(taker, check=thread.require_unchanged)
        found = await reader.catch_up(self.only, taker, tokens, unstored)
        await thread.require_unchanged()
        return replace(found, older_left_out=found.older_left_out or thread.read_from > max(self.only.since, 0))

    async def require_unchanged(self) -> None:
        if self._thread:
            await self._thread.require_unchanged()

    async def concerning(self, turn: OpenTurn, messages: Sequence[Message]) -> Collection[int]:
        caller = self._use.call.caller
        own = {*self._own, *(message.external_id for message in messages if message.author_id == caller.id)}
        mention = re.compile(rf"@{re.escape(caller.name)}(?![A-Za-z0-9_])", re.IGNORECASE)
        assert self.period
        labels = self.period.labels.items() if not self._thread else ()
        own_threads = {session for session, label in labels if label.place.parent and label.place.root_id in own}
        self._for_caller = [
            one
            for one in messages
            if one.role == "user"
            and one.author_id != caller.id
            and (one.reply_to in own or one.session in own_threads or mention.search(one.text))
        ]
        return {message.id for message in self._for_caller}

    async def review(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> Completion:
        assert self.period
        await self.require_unchanged()
        title = f"**{counted(len(self.period.messages), 'message')} {self.scope()}**"
        return framed(completion, [title, *await self._mentions()], await self.gaps())

    def scope(self) -> str:
        reach, timezone = self._reach, self._use.policy.timezone
        names = [f"#{plain(reach.names[pool])}" for pool in reach.pools if reach.names.get(pool)]
        where = f"in {', '.join(names)}" if 0 < len(names) <= 3 else f"in {len(names):,} channels" if names else "here"
        return f"{'in this thread' if self._thread else where} {_when(self.only, timezone)}".strip()

    async def _mentions(self) -> list[str]:
        """A model may pass over them, so the bot lists them itself."""
        core, newest = self._use.core, sorted(self._for_caller, key=lambda message: message.position)[-_LISTED:]
        places = {self._use.place.session: self._use.place}
        places |= await core.store.history.places([message.session for message in newest])
        links = [(plain(one.speaker), core.link(places[one.session], one.external_id)) for one in newest]
        listed = ", ".join(f"[{name}]({link})" if link else name for name, link in links)
        more = f", and {extra:,} earlier" if (extra := len(self._for_caller) - len(newest)) else ""
        return [f"Mentions of you and replies to you: {listed}{more}"] if links else []

    async def gaps(self) -> list[str]:
        """What was left out, and what the bot does not hold."""
        if self._reach.only_author:
            return ["Some who see this channel lack Read Message History, so I use only your own exchanges here."]
        if self._thread:
            return [*self.left_out(), *filter(None, [self._thread.problem])]
        core, place = self._use.core, self._use.place
        return [*self.left_out(), *await not_held(core.store, core.config.rules, place, self._reach, self.only)]


async def catch_up(use: Invocation) -> Answer:
    use.require_respond()
    core, caller, timezone = use.core, use.call.caller, use.policy.timezone
    reader = await open_reader(core, use.state, use.policy, caller.id, private=True)
    reader, only, caveat = read_request(use, reader)
    own = await core.store.history.written_by(reader.reach, caller.id, _OWN_MESSAGES)
    if not only and _is_thread(use, reader.reach):
        only = Filter()
    elif not only:
        away = core.clock() - max(own.values(), default=0)
        only = Filter(since=core.clock() - min(max(away, _DAY), 7 * _DAY))
    kind, tasks = _ForMember(use, reader, only, own), Tasks()
    task = member_task(await core.store.turns.speaker(use.place.server, caller), _when(only, timezone) or "in a thread")
    tasks.spawn("Showing progress", _show_progress(use, kind))
    try:
        answer = await use.consult(task, kind)
    finally:
        await tasks.stop()
    if answer is None:
        read = len(kind.period.messages) if kind.period else 0
        found = f"I found nothing worth telling in the {counted(read, 'message')}" if read else "I hold no messages"
        answer = "\n".join([f"{found} {kind.scope()}.", *await kind.gaps()])
    return Answer(f"{answer}\n{caveat}".strip())


def _is_thread(use: Invocation, reach: Reach) -> bool:
    return bool(use.place.parent and reach.only_session)


def _when(only: Filter, timezone: str) -> str:
    if only.until < math.inf:
        return f"from {minute(only.since, timezone)} to {minute(only.until, timezone)}"
    return f"since {minute(only.since, timezone)}" if only.since > 0 else ""


async def _show_progress(use: Invocation, kind: CatchUp) -> None:
    while use.call.progress:
        await asyncio.sleep(_PROGRESS_SECONDS)
        read, total = kind.progress.read, kind.progress.total
        doing = (
            "Writing it up." if 0 < total == read else f"I have read {read:,} of {total:,} messages." if total else ""
        )
        await use.call.progress(f"Catching up. {doing}".strip())
