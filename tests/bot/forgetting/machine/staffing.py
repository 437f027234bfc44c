"""Steps in which staff give, correct and remove official answers, and ignore members."""

import re
from functools import partial

from bot.domain.places import Place
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import MEMBERS, Known, Official, canaries
from tests.fakes.rig import ADA, GENERAL, JOON, MINA


class Staffing(Stage):
    async def _give(self, words, place, home):
        """Returns None if the command was refused."""
        said = self.rig.said(f"You like {(word := self._word())}.", ADA)
        told = (await self.rig.command(words.format(said.text), place)).text
        if "did not work" in told:
            assert "opted out" in told or words.startswith("/knowledge correct"), told
            return None
        number = int(re.search(r"official answer (\d+)", told)[1])
        for old in self.account.answers:
            if (old.place.server, old.number) == (place.server, number):
                self.account.erase(old)
        self.account.owner[word] = answer = Official(said, said, home, [word], copies={home}, number=number)
        self.account.answers.append(answer)
        tally["official answers"] += 1
        erasures = [self.remove_an_answer, self._erase_somehow, self.change_permissions]
        self.agenda += [partial(self.say, place), partial(self.dice.choice(erasures)), partial(self.say)]
        return answer

    async def give_an_answer(self):
        place, scope = self._place(), self.dice.choice(["server", "channel"])
        home = Place(place.server) if scope == "server" else _pool_of(place)
        await self._give(f"/knowledge answer What do I like? | {{}} {scope}", place, home)

    async def correct(self):
        self.account.expire(self.rig.now)
        if not (replies := [reply for reply in self.account.replies[-5:] if reply.request]):
            return
        reply = self.dice.choice(replies)
        link = f"https://discord.com/channels/{reply.place.session.partition(':')[2].replace(':', '/')}/{reply.id}"
        words = f"/knowledge correct {link.replace('/dm/', '/@me/')} {{}}"
        if not (answer := await self._give(words, reply.place, _pool_of(reply.place))):
            return
        tally["corrections"] += 1
        self.account.excuse(reply.request, reply.words)
        self.account.repeated_in[answer.words[0]] = {reply.place}
        sql = "SELECT text FROM messages WHERE external_id = 'question' AND hidden = 0 ORDER BY id DESC LIMIT 1"
        for word in canaries(await self.rig.store.database.read(lambda tx: tx.value(sql)) or ""):
            said = (original := self.account.owner[word]).said
            answer.question[original, word] = Known(said, said, reply.place, [word], copies={reply.place})
        later = [self.delete, self.edit, self.forget_me, self.wipe]
        self.agenda += [partial(self.dice.choice(later), reply.request), partial(self.say, reply.place)]

    async def remove_an_answer(self):
        if standing := [answer for answer in self.account.answers if answer.copies]:
            answer = self.dice.choice(standing)
            place = next(one for one in self.account.places if answer.place.session in (one.server, one.session))
            await self._command(f"/knowledge remove {answer.number}", place)
            self.account.erase(answer)

    async def ignore_for_a_while(self):
        member = self.dice.choice([MINA, JOON])
        if "I know no member" in (await self.rig.command(f"/knowledge ignore <@{member.id}>")).text:
            return
        self.account.ignored = member
        for _ in range(3):
            place = self.dice.choice([one for one in self.account.places if one.server == GENERAL.server])
            await self._ask(self._new(place, by=self.dice.choice(MEMBERS)))
            await self.dice.choice([self.finish_jobs, self.restart, self._erase_somehow, self.look])()
        await self._command(f"/knowledge unignore <@{member.id}>", GENERAL)
        self.account.ignored = None
        tally["members ignored"] += 1


def _pool_of(place):
    return place if place.private else Place(place.channel)
