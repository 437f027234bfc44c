"""Steps that change settings and permissions, do background work, and restart."""

from bot.background.worker import run_step
from bot.forgetting import retention
from bot.forgetting.erase import scrub
from bot.memory.strategies import STRATEGIES
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import CHANNELS, MEMBERS


class Operating(Stage):
    async def switch_strategy(self):
        await self._set(self._place(), "strategy", self.dice.choice(list(STRATEGIES)))

    async def change_a_setting(self):
        choices = {"tokens": [60, 80, 120, 600], "reach": ["session", "channel", "server", "server"]}
        choices |= {"listen": ["addressed", "all"], "notes": ["staff", "anyone"]}
        name, values = self.dice.choice([*choices.items()])
        await self._set(self._place(), name, self.dice.choice(values))

    async def change_permissions(self):
        some = {member.id for member in self.dice.sample(MEMBERS, self.dice.randint(1, 3))}
        self.account.readers[self.dice.choice(CHANNELS).session] = self.dice.choice([None, some, some])

    async def run_a_job(self, server=""):
        kinds = (
            self.dice.choice([["summary"], ["facts"], ["vectors"]]) if not server else ["summary", "facts", "vectors"]
        )
        claim = await self.rig.store.jobs.claim(kinds, float("inf"), self.rig.now, 15, server, [])
        return claim and await run_step(self.rig.core, claim)

    async def finish_jobs(self, place=None):
        server = (place or self._place()).server
        while await self.run_a_job(server):
            pass

    async def fail_a_job(self):
        self.model.failing = True
        await self.run_a_job(self._place().server)
        self.model.failing = False

    async def sweep(self):
        await retention.expire_everywhere(self.rig.core)
        await scrub(self.rig.core)
        for known in self.account.known:
            known.expired = False
        self.report("after a sweep", self.account.expired_digests(await self._stored_text()))
        tally["sweeps after a digest expired"] += any(digest.expired for digest in self.account.digests.values())

    async def restart(self):
        await self.rig.__aexit__()
        await self._start()
