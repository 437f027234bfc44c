"""A catch-up for one member: what concerns them comes first, and a delete does not leave them without an answer."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

from bot.commands.invocation import Invocation
from bot.concurrency.once import Once
from bot.domain.audience import Filter, Reach
from bot.domain.citations import without_numbers
from bot.domain.messages import Message
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.records import CallUsage
from bot.domain.text.strings import counted, excerpt, plain
from bot.domain.transcript import minute
from bot.memory.api import Reader
from bot.memory.catch_up.not_held import not_held
from bot.memory.catch_up.period import Period, with_messages
from bot.memory.catch_up.points import Point, PointTaker
from bot.memory.catch_up.read import read_period
from bot.memory.catch_up.withdrawn import Withdrawn, without_withdrawn
from bot.memory.prompt.layout import Prompt
from bot.memory.sources import Sources
from bot.turn.catch_up import CatchUp, framed
from bot.turn.context import OpenTurn
from bot.turn.recheck import recheck
from bot.turn.whole_thread import WholeThread

_OWN_MESSAGES = 5_000  # Replies are looked for to this many of the caller's newest messages.
_KEPT = 200  # This many of the newest messages that concern the caller stay in memory.
_LISTED = 8  # links in one line
_POINTS, _POINT_CHARACTERS = 15, 300  # These bound the points that replace an answer of which nothing is left.


class MemberCatchUp(CatchUp):
    purpose = "catch-up"

    def __init__(self, use: Invocation, reader: Reader, only: Filter, shared: Once) -> None:
        super().__init__(only)
        self._use, self._first, self._reach = use, [reader], reader.reach
        self._thread = WholeThread(use.core, use.state, use.policy, shared) if is_thread(use, reader.reach) else None
        self._mention = re.compile(rf"@{re.escape(use.call.caller.name)}(?![A-Za-z0-9_])", re.IGNORECASE)
        self._own: set[str] = set()  # the platform's ids of the caller's messages
        self._concerning: set[int] = set()
        self._newest: list[Message] = []
        self._taker: PointTaker | None = None

    @property
    def keeps_notes(self) -> bool:
        return not self._thread or self._thread.is_stored

    @property
    def concerning(self) -> Collection[int]:
        return self._concerning

    async def reader(self, turn: OpenTurn) -> Reader:
        """A later attempt may find fewer channels, and never more."""
        if self._first:
            return self._first.pop()
        reader = await super().reader(turn)
        self._reach = within(reader.reach, self._reach.pools, self._reach.only_session)
        return replace(reader, reach=self._reach)

    async def taker(self, turn: OpenTurn, reader: Reader) -> PointTaker:
        """An erasure makes only the first attempt start again. The second leaves out what is erased meanwhile."""
        taker = replace(await super().taker(turn, reader), forgiving=self.attempt > 1)
        self._taker = self._thread.sharing(taker) if self._thread else taker
        return self._taker

    async def read(self, reader: Reader, taker: PointTaker, tokens: int) -> Period:
        caller, thread = self._use.call.caller.id, None if reader.reach.only_author else self._thread
        unstored = await thread.read() if thread else None
        self._own = {*await reader.store.history.written_by(reader.reach, caller, _OWN_MESSAGES)}
        self._own.update(message.external_id for message in unstored or () if message.author_id == caller)
        self._concerning, self._newest = set(), []
        period = await read_period(reader, self.only, taker, tokens, unstored, self._notice)
        if thread and not period.limit and thread.read_from > max(self.only.since, 0):
            period = replace(period, limit="I read at once", since=thread.read_from)
        here = reader.reach.names.get(reader.place.channel, "")
        labels = {
            session: replace(label, channel=label.channel or here, opening=None)
            for session, label in (await reader.labels(self._newest)).items()
        }
        return with_messages(period, self._newest, labels, taker)

    def _notice(self, message: Message, place: Place) -> None:
        """Keeps a message that mentions the caller, replies to them, or lies in a thread that they began."""
        if message.role != "user" or message.author_id == self._use.call.caller.id:
            return
        in_own_thread = not self._thread and place.parent and place.root_id in self._own
        if in_own_thread or message.reply_to in self._own or self._mention.search(message.text):
            self._concerning.add(message.id)
            self._newest.append(message)
            if len(self._newest) > 2 * _KEPT:
                self._newest = sorted(self._newest, key=lambda one: one.position)[-_KEPT:]

    async def review(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> Completion:
        assert self.period and self._taker
        if self._taker.forgiving:  # Its prompt names no sources, so the turn's own check has not covered them.
            await recheck(turn, self._sources(prompt))
        offered = self.period.points
        self.period, withdrawn = await without_withdrawn(self.period, turn.core.store, self._taker)
        if withdrawn.ids:
            self._concerning -= withdrawn.ids
            completion = replace(completion, text=self._what_stands(completion.text, [*offered], withdrawn))
        if self._taker.forgiving:
            prompt.sources.shown += self._sources(prompt).shown
        title = f"**{counted(self.period.read, 'message')} {self.scope()}**"
        return framed(completion, [title, *await self._mentions()], await self.gaps())

    def _sources(self, prompt: Prompt) -> Sources:
        assert self.period
        self.period.add_to(sources := Sources(prompt.question))
        return sources

    def _what_stands(self, answer: str, offered: list[Point], withdrawn: Withdrawn) -> str:
        """The lines that tell nothing of withdrawn messages or, if there is none, the newest points themselves."""
        assert self.period
        standing, lines = set(self.period.points), []
        for line in answer.splitlines():
            text, numbers = without_numbers(line, range(1, len(offered) + 1))
            if all(offered[number - 1] in standing for number in numbers) and not withdrawn.shows_in(text, ()):
                lines.append(line)
        if any(map(str.isalnum, "".join(lines))):
            return "\n".join(lines)
        numbered = [(number, point) for number, point in enumerate(offered, 1) if point in standing]
        newest = sorted(numbered, key=lambda pair: pair[1].cited[0].position)[-_POINTS:]
        return "\n".join(f"- {excerpt(point.text, _POINT_CHARACTERS)} [{number}]" for number, point in newest)

    def scope(self) -> str:
        reach, timezone = self._reach, self._use.policy.timezone
        names = [f"#{plain(reach.names[pool])}" for pool in reach.pools if reach.names.get(pool)]
        where = f"in {', '.join(names)}" if 0 < len(names) <= 3 else f"in {len(names):,} channels" if names else "here"
        return f"{'in this thread' if self._thread else where} {when(self.only, timezone)}".strip()

    async def _mentions(self) -> list[str]:
        """A model may pass over them, so the bot lists them itself."""
        core, standing = self._use.core, [message for message in self._newest if message.id in self._concerning]
        newest = sorted(standing, key=lambda message: message.position)[-_LISTED:]
        places = {self._use.place.session: self._use.place}
        places |= await core.store.history.places([message.session for message in newest])
        links = [(plain(one.speaker), core.link(places[one.session], one.external_id)) for one in newest]
        listed = ", ".join(f"[{name}]({link})" if link else name for name, link in links)
        more = f", and {extra:,} earlier" if (extra := len(self._concerning) - len(newest)) else ""
        return [f"Mentions of you and replies to you: {listed}{more}"] if links else []

    async def gaps(self) -> list[str]:
        """What was left out, and what the bot does not hold."""
        if self._reach.only_author:
            return ["Some who see this channel lack Read Message History, so I use only your own exchanges here."]
        if self._thread:
            return [*self.left_out(), *filter(None, [self._thread.problem])]
        core, place = self._use.core, self._use.place
        return [*self.left_out(), *await not_held(core.store, core.config.rules, place, self._reach, self.only)]


def within(reach: Reach, pools: Collection[str], session: str = "") -> Reach:
    return replace(reach.narrowed(pools), only_session=session or reach.only_session)


def is_thread(use: Invocation, reach: Reach) -> bool:
    return bool(use.place.parent and reach.only_session)


def when(only: Filter, timezone: str) -> str:
    if only.since <= 0:
        return f"before {minute(only.until, timezone)}" if only.until < math.inf else ""
    if only.until < math.inf:
        return f"from {minute(only.since, timezone)} to {minute(only.until, timezone)}"
    return f"since {minute(only.since, timezone)}"
