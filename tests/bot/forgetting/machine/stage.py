"""What all of the state machine's steps work with."""

import asyncio
import itertools
from contextlib import asynccontextmanager
from types import SimpleNamespace

from tests.bot.forgetting.machine.model import Model
from tests.bot.forgetting.machine.occasion import Occasion
from tests.bot.forgetting.machine.platform import Platform
from tests.fakes import forgetting
from tests.fakes.forgetting import DM, MEMBERS, Known, Reply, canaries, sentence
from tests.fakes.rig import ADA, GENERAL, MINA, Rig


class Stage:
    """Does each thing twice: to the real core, and to the account."""

    def __init__(self, database, dice):
        self.rig, self.account = Rig(database, forgetting.HashEmbedder()), forgetting.Account()
        self.model, self.rig.platform = Model(self), Platform(self)
        self.rig.model.reply, self.rig.model.derive = self.model.reply, self.model.derive
        self.faults, self.agenda, self.numbers = [], [], itertools.count(1)
        self.redeliveries = []  # events that have been applied or overtaken, and may come again at any time
        self.dice, self.occasion, self.pause = dice, None, None

    def report(self, what, faults):
        self.faults += [f"{what}: {fault}" for fault in faults.values()]

    async def _start(self):
        await self.rig.__aenter__()
        shared = self.rig.service.scheduler.shared
        gate = shared.gate

        @asynccontextmanager
        async def enter(server):
            await self.wait("wait")
            await self.held_up()  # a turn that starts again waits until the account is up to date
            async with gate.enter(server):
                yield

        shared.gate = SimpleNamespace(enter=enter)

    # Stopping in the middle

    async def wait(self, where):
        if self.pause and where in self.pause.where and not self.pause.reached.is_set():
            self.pause.where = where
            self.pause.reached.set()
            await self.pause.over.wait()

    async def held_up(self):
        """Waits while something is done in the middle of other work. False if nothing is."""
        if not (self.pause and self.pause.reached.is_set()) or self.pause.over.is_set():
            return False
        return await self.pause.over.wait()

    async def _interrupted(self, where, work, interruption):
        """`interruption` gets the work's task, and the first point of `where` that it has reached."""
        self.pause = pause = SimpleNamespace(where=where, reached=asyncio.Event(), over=asyncio.Event())
        task, reached = asyncio.create_task(work), asyncio.create_task(pause.reached.wait())
        await asyncio.wait([task, reached], return_when=asyncio.FIRST_COMPLETED)
        if pause.reached.is_set():
            while pause.where == "fold" and self.model.on_their_way:  # The folds of one round are checked together.
                await asyncio.sleep(0.001)
            await interruption(task, pause.where)
        pause.over.set()
        reached.cancel()
        if not task.cancelled():
            await task
        self.pause = None

    # Choosing

    def _word(self):
        return f"zq{next(self.numbers)}x"

    def _place(self):
        return self.dice.choice([*self.account.places, GENERAL, GENERAL, *(k.place for k in self.account.known[-4:])])

    def _member(self, place):
        return MINA if place == DM else self.dice.choice(MEMBERS)

    def _whose(self, known):
        return (known.place, known.said.author) if known else (place := self._place(), self._member(place))

    def _message(self, fits=lambda known: True):
        found = [known for known in self.account.known if not known.note and not known.deleted and fits(known)]
        return self.dice.choice(self.dice.choice([found, found[-3:]])) if found else None

    def _seen(self):
        return [known for known in self.account.known if known.place in known.copies | known.barred and not known.note]

    def _new(self, place, wording=sentence, by=None, **fields):
        word = self._word()
        said = self.rig.said(wording([word]), by or self._member(place), **fields)
        return self.account.add(Known(said, said, place, [word]))

    # Doing

    async def _command(self, words, place, by=ADA):
        answer = await self.rig.command(words, place, by)
        assert "did not work" not in answer.text or words.startswith("remember"), answer.text
        return answer

    async def _set(self, place, name, value, scope="server"):
        await self._command(f"set {name} {value} {scope} confirm", place)
        key = (place.server, name) if scope == "server" else (place.channel, name, scope)
        self.account.settings[key] = str(value)
        self.account.expire(self.rig.now)

    def _expect(self, kind, place, *, wide=True, **fields):
        reach = self.account.setting(place, "reach") if wide else "session"
        self.occasion = Occasion(self.account, kind, place, reach, **fields)

    def _note_reply(self, post, request, *, must_stay):
        self.account.replies.append(Reply(post.id, post.place, request, canaries(post.text), must_stay))
        for word in canaries(post.text):
            self.account.repeated_in.setdefault(word, set()).add(post.place)
