"""Steps about time that the bot did not see: the past that it learns, changes while it is off, and a restore."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bot.backfill import pages
from bot.background.worker import run_step
from bot.cli.backup import back_up
from bot.cli.restore import restore
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import CHANNELS, MEMBERS, canaries, sentence
from tests.fakes.rig import GENERAL


class BeingAway(Stage):
    async def learn(self):
        """Anything may be erased between two pages."""
        rig, account = self.rig, self.account
        for _ in range(self.dice.randint(0, 4)):
            self._new(self.dice.choice(CHANNELS))
        await self._command("learn server confirm", GENERAL)
        account.settings |= {(GENERAL.server, "listen"): "all", (GENERAL.server, "reach"): "server"}
        rig.platform.learning = True
        while await self._read_a_page():
            if self.dice.random() < 0.2:
                tally["erasures during learn"] += 1
                await self._erase_somehow()
        rig.platform.learning = False

    async def _read_a_page(self):
        rig, queue = self.rig, pages.queue(self.rig.core, self.rig.service.scheduler, 0)
        claim = await rig.store.jobs.claim(queue.kinds, float("inf"), rig.now, 15, "", [])
        assert not claim or await run_step(rig.core, claim, step=queue.step)
        return claim

    async def change_while_off(self):
        """No event tells of these. Before the sweep they are still stored, and yet must not be shown."""
        rig, account = self.rig, self.account
        imported = await self._imported()
        changed = {self._message(lambda k: k.copies and k.said.id not in imported) for _ in range(3)} - {None}
        for known in sorted(changed, key=lambda known: known.said.time):
            account.unheard.add(known)
            account.lingering |= account.repeated_in.keys() & {*known.words, *known.forwarded}
            if self.dice.random() < 0.5:
                self._deleted(known)
            else:
                self._edited(known, *self._new_version(known))
            tally["changes while off"] += 1
        await self.restart()
        await rig.reconnect(sweep=False)
        for known in sorted(changed, key=lambda known: known.said.time):
            await self.dice.choice([self.say, self.say, self.look, self.catch_up_calmly])(known.place)
        await self._sweep_the_platform()

    async def _imported(self):
        sql = "SELECT external_id FROM log WHERE origin = 'imported'"
        return set(await self.rig.store.database.read(lambda tx: tx.column(sql)))

    async def _sweep_the_platform(self):
        await self.rig.reconnect()
        assert not await self.rig.store.sweeps.servers(float("inf"))
        self.account.excuse(None, self.account.lingering)
        self.account.unheard, self.account.lingering = set(), set()

    async def catch_up_calmly(self, place):
        self._expect("catch-up", place, caller=self._caller(place))
        await self._consult("catch-up 7d")

    async def back_up_and_restore(self):
        """All that was erased, opted out of or set in between must hold, even if the database is lost."""
        rig, config = self.rig, self.rig.core.config
        if "://" in config.database:
            return
        database = Path(config.database)
        await back_up(config, backup := database.with_name(f"backup-{next(self.numbers)}"), lambda: rig.now)
        before = {known: known.said for known in self.account.known}
        steps = [*[self._erase_somehow] * 4, self.opt_out_or_in, self.set_retention, self.change_a_setting]
        steps += [self.remove_an_answer, self.ignore_or_unignore, self._staff_step_in]
        answers, agenda = len(self.account.answers), self.agenda[:]
        steps += [self.give_an_answer, self.add_a_document]  # Each may replace one, which must not come back.
        for _ in range(self.dice.randint(1, 4)):
            rig.now += 1
            await self.dice.choice([*steps, self.delete_a_place, self.delete_a_reply, self.let_time_pass])()
        for lost in self.account.answers[answers:]:
            self.account.erase(lost)
        self.agenda, imported = agenda, await self._imported()
        await rig.__aexit__()
        if damaged := self.dice.random() < 0.5:
            with database.open("r+b") as file:
                file.write(bytes(4096))
        restored = await restore(config, backup, lambda: rig.now)
        assert not restored.doubt
        await self._start()
        while await self._read_a_page():  # A restore has the bot look for commands that it missed.
            pass
        await self._sweep_the_platform()
        tally[f"restores of a {'damaged' if damaged else 'sound'} database"] += 1
        for reply in self.account.replies:  # A restore erases a reply as if it had been deleted.
            self.account.excuse(None, () if reply.must_stay else reply.words)
        for known, said in before.items():
            if damaged and known.said != said:  # The journal holds no text, and only the platform gives it back.
                self.account.excuse(known, [*canaries(said.text), *known.forwarded])
                known.text_lost |= known.said.id in imported
            if known.said != said and self.account.is_withheld(known):  # The edit is applied after the opt-out.
                self.account.excuse(known, [*canaries(said.text), *known.words, *known.forwarded])
                known.text_lost = True

    async def forward(self):
        """Its author's words outlive the original, but not their opt-out or `forget-me`."""
        place, word = self.dice.choice(CHANNELS), self._word()
        await self._set(place, "listen", "all")
        sender, author = self.dice.sample(MEMBERS, 2)
        known = self._new(place, by=sender, forwards=(original := self.rig.said(sentence([word]), author),))
        self.account.owner[word] = known
        known.forwarded = [] if (place.server, author.id) in self.account.opted_out else [word]
        await self.overhear(known)
        leaving = self.dice.choice([self.forget_me, self.opt_out_or_in])
        self.agenda += self.dice.choice(
            [[], [partial(self.say, place), partial(leaving, replace(known, said=original))]]
        )
