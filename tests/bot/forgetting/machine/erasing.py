"""Steps that erase, also in the middle of a turn or a job."""

from dataclasses import replace
from functools import partial

from bot.domain.notes import note_number
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import DAY, sentence
from tests.fakes.rig import ADA


class Erasing(Stage):
    async def edit_twice(self, known=None):
        """The second edit overtakes the first, whose word is never to be seen."""
        if known := known or self._message():
            self.rig.now += 1
            self.account.owner[word := self._word()] = known
            first = replace(known.said, text=sentence([word]), edited=self.rig.now)
            await self.edit(known)
            self.redeliveries.append(partial(self._tell, "edited", known.place, first))
            await self.redeliveries[-1]()

    async def _tell(self, event, *arguments):
        await getattr(self.rig.service, event)(*arguments)

    async def edit(self, known=None):
        if not (known := known or self._message()):
            return
        said, words = self._new_version(known)
        self.redeliveries.append(partial(self._tell, "edited", known.place, said))
        await self.redeliveries[-1]()
        self._edited(known, said, words)

    def _new_version(self, known):
        words = [*self.dice.choice([[], known.words[-1:]]), self._word()]
        self.rig.now += 1
        return replace(known.said, text=sentence(words), edited=self.rig.now), words

    def _edited(self, known, said, words):
        self.account.excuse(known, set(known.words) - set(words))
        self.account.take_back(known)
        if (known.place.server, said.author.id) in self.account.opted_out:
            self.account.erase(known)
        known.said, known.words = said, words
        self.account.owner[words[-1]] = known

    def _deleted(self, known):
        self.account.erase(known)
        self.account.take_back(known)
        known.deleted = True
        known.barred.add(known.place)

    async def delete(self, first=None, count=1):
        if first := first or self._message():
            chosen = {first.said.id: first}
            for _ in range(count - 1):
                other = self._message(lambda known: known.place == first.place)
                chosen[other.said.id] = other
            self.redeliveries.append(partial(self._tell, "deleted", first.place, list(chosen)))
            await self.redeliveries[-1]()
            for known in chosen.values():
                self._deleted(known)

    async def delete_in_bulk(self):
        await self.delete(count=4)

    async def delete_a_reply(self):
        if self.account.replies:
            reply = self.dice.choice(self.account.replies)
            await self.rig.service.deleted(reply.place, [reply.id])
            reply.must_stay = False
            self.account.excuse(reply.request, reply.words)

    async def delete_a_place(self):
        await self.rig.service.place_deleted(place := self._place())
        self._wiped(place, "here" if place.parent else "channel")

    async def forget(self):
        if held := [known for known in self.account.known if known.place in known.copies and not known.text_lost]:
            known = self.dice.choice(held)
            notes = (await self.rig.store.turns.session_state(known.place)).notes
            numbers = [note_number(note) for note in notes if note.text == known.said.text]
            link = self.rig.platform.link(known.place, known.said.id)
            name = (
                link
                if known.said.forwards
                else self.dice.choice([known.said.text, *(numbers if known.note else [link])])
            )
            await self._command(f"forget {name}", known.place, self.dice.choice([ADA, known.said.author]))
            self.account.erase(known)
            self.account.take_back(known)

    async def wipe(self, known=None):
        place, scope = known.place if known else self._place(), self.dice.choice(["here", "here", "channel", "server"])
        await self._command(f"wipe {scope} confirm", place)
        self._wiped(place, scope)

    def _wiped(self, place, scope):
        def chosen(known):
            if scope == "here":
                return known.copies if place == known.place and place in known.copies else known.copies & {place}
            return known.copies if scope == "server" or known.place.channel == place.channel else ()

        self.account.erase_thoroughly(place.server, chosen)
        target = {"server": place.server, "channel": place.channel, "here": place.session}[scope]
        self.account.wipes[scope, target] = self.rig.now

    async def forget_me(self, known=None):
        place, member = self._whose(known)
        await self._command("forget-me confirm", place, member)
        self.account.silence(place.server, member, self.rig.now)
        self.account.erase_thoroughly(place.server, lambda known: known.said.author == member and known.copies)

    async def opt_out_or_in(self, known=None):
        place, member = self._whose(known)
        key, out = (place.server, member.id), self.account.opted_out
        await self._command("opt-in" if key in out else "opt-out", place, member)
        out ^= {key}
        self.account.silence(place.server, member, self.rig.now)

    async def set_retention(self):
        value, scope = self.dice.choice(["1d", "1d", "forever"]), self.dice.choice(["server", "channel"])
        await self._set(self._place(), "retention", value, scope)

    async def let_time_pass(self):
        self.rig.now += 0.6 * DAY
        self.account.expire(self.rig.now)

    async def _erase_somehow(self):
        causes = [self.delete, self.delete, self.edit, self.edit, self.forget, self.wipe, self.forget_me]
        await self.dice.choice(causes)()

    async def _erase_meanwhile(self, task, where):
        tally[f"erasures during a {where}"] += 1
        await self.dice.choice([self._erase_somehow, self._erase_somehow, self._staff_step_in])()

    async def erase_during_a_turn(self):
        """While the turn waits for its place at the model, or for the model's answer."""
        await self._interrupted([self.dice.choice(["wait", "reply"])], self.say(), self._erase_meanwhile)

    async def erase_during_a_job(self):
        place, self.model.failing = self._place(), self.dice.random() < 0.3
        for _ in range(3):
            await self.say(place)
        await self._interrupted(["job"], self.finish_jobs(place), self._erase_meanwhile)
        self.model.failing = False
