"""The in-process rig, on a platform that has a past to read."""

from collections import defaultdict
from functools import partial

from bot.backfill import pages
from bot.background.worker import run_step
from bot.domain.commands import Call, TypedCommand, command_words
from bot.domain.messages import Incoming, Said
from bot.domain.ports import Channel, PastPage
from tests.fakes.rig import ADA, GENERAL, MINA, RANDOM, MemoryPlatform, Rig

PAGE = 10


class PastPlatform(MemoryPlatform):
    def __init__(self):
        super().__init__()
        self.listed = {place: Channel(place, name) for place, name in ((GENERAL, "general"), (RANDOM, "random"))}
        self.past = defaultdict(list)  # by place, oldest first
        self.hidden = defaultdict(set)  # by member's id: the channels that they cannot read
        self.failures = {}  # by place: what reading it raises
        self.reads, self.joins = [], []
        self.no_text = ""
        self.while_reading = None
        self.buried = set()  # threads that only a search finds
        self.run_missed = None

    def cannot_read_text(self):
        return self.no_text

    async def channels(self, server):
        return list(self.listed.values())

    async def readable_by(self, server, member_id):
        return {place.session for place in self.listed.keys() - self.hidden[member_id]}

    async def join(self, channel):
        self.joins.append(channel)

    async def read_past(self, place, since, until, cursor, *, archived):
        self.reads.append(place)
        if place in self.failures:
            raise self.failures[place]
        found = [one for one in self.past[place] if since <= one.said.time < float(cursor or until)]
        newest = {other: said[-1].said.time for other, said in self.past.items() if said}
        threads = {other: time for other, time in newest.items() if other.parent == place.session and time >= since}
        threads = {other: time for other, time in threads.items() if archived or other not in self.buried}
        if self.while_reading:
            await self.while_reading()
        more = repr(found[-PAGE].said.time) if len(found) > PAGE else None
        commands = [
            TypedCommand(place, one.said, words, partial(self.run_missed, place, one.said, words))
            for one in found[-PAGE:]
            if one.addressed and (words := command_words(one.said.text)) is not None
        ]
        return PastPage(found[-PAGE:], {} if cursor else threads, more, commands)

    def names_thread(self, thread, since):
        return True


class PastRig(Rig):
    def __init__(self, *arguments: object, **variables: object) -> None:
        super().__init__(*arguments, **variables)
        self.platform, self.answers = PastPlatform(), []
        self.platform.run_missed = self._run_missed

    async def _run_missed(self, place, said, words):
        call = Call(place, said.author, said.author == ADA, words, message_id=said.id, missed_at=said.time)
        if answer := await self.service.command(call):
            self.answers.append(answer.text)

    def past(self, text, age, place=GENERAL, by=MINA, *, addressed=False, **fields):
        said = Said(str(next(self._ids)), by, text, self.now - age, **fields)
        self.note(Incoming(place, said, addressed))
        return said

    def note(self, incoming):
        self.platform.past[incoming.place].append(incoming)
        self.platform.past[incoming.place].sort(key=lambda one: one.said.time)

    async def send(self, text, place=GENERAL, by=MINA, *, addressed=True, **options):
        said = await super().send(text, place, by, addressed=addressed, **options)
        self.note(Incoming(place, said, addressed))
        return said

    async def connect(self):
        await self.service.gaps.connected("discord", [GENERAL.server])

    async def read(self, steps=1000):
        """Runs the backfill, a page a step. The clock moves on while all places are backing off."""
        queue = pages.queue(self.core, self.service.scheduler, 0)
        for _ in range(steps):
            while await queue.elsewhere():
                self.now += 60
            if not (claim := await self.store.jobs.claim(queue.kinds, float("inf"), self.now, 15, "", [])):
                break
            await run_step(self.core, claim, step=queue.step)
        await self.service.idle()

    async def held(self, place=GENERAL):
        entries, _ = await self.store.history.page(place.session, (float("-inf"), 0), 100_000)
        return [entry.said.text for entry in entries if not entry.said.author.is_self]
