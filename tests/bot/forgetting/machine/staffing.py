"""Steps in which staff give, correct and remove official answers and documents, and ignore members."""

import re
from functools import partial

from bot.domain.documents import AUTHOR
from bot.domain.places import Place
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import Known, Official, attach_page
from tests.fakes.rig import ADA, GENERAL, JOON, MINA


class Staffing(Stage):
    def _staff(self, place):
        return self.dice.choice([member for member in (ADA, JOON) if self.account.is_staff(member, place)])

    async def _give(self, words, place, home, subject, *, may_fail=False):
        """Returns None if the command was refused. An answer replaces the one with its home and subject."""
        account = self.account
        said = self.rig.said(f"You like {(word := self._word())}.", self._staff(place))
        told = (await self.rig.command(words.format(said.text), place, said.author)).text
        opted_out = (place.server, said.author.id) in account.opted_out
        if "did not work" in told:
            assert opted_out or may_fail, told
            return None
        assert not opted_out, told
        return self._keep(
            "official answers", said, word, home, int(re.search(r"official answer (\d+)", told)[1]), subject
        )

    def _keep(self, kind, said, word, home, number, subject):
        account = self.account
        for old in account.answers:
            if old.copies and (old.place, old.subject) == (home, subject):
                account.erase(old)
                tally[f"{kind} replaced"] += 1
        answer = account.owner[word] = Official(said, said, home, [word], copies={home}, number=number, subject=subject)
        account.answers.append(answer)
        return answer

    async def give_an_answer(self, place=None, scope=None):
        place, scope = place or self._place(), scope or self.dice.choice(["server", "channel"])
        home = Place(place.server) if scope == "server" else _pool_of(place)
        question = self.dice.choice(["What do I like?", "What do I like?", "What is the locker code?"])
        if answer := await self._give(f"/knowledge answer {question} | {{}} {scope}", place, home, question):
            tally[f"official answers for a {scope}"] += 1
            later = [partial(self.remove_an_answer, answer), partial(self._author_leaves, answer, place)]
            later += [partial(self.give_an_answer, place, scope)] * 2
            later += map(partial, [self._erase_somehow, self.change_permissions, self.back_up_and_restore])
            self.agenda += [partial(self._use_memory, place), self.dice.choice(later), partial(self._use_memory)]

    async def add_a_document(self, place=None, scope=None):
        """A server or a channel has one file, so adding it again changes its page."""
        place, scope = place or self._place(), scope or self.dice.choice(["server", "channel"])
        home = Place(place.server) if scope == "server" else _pool_of(place)
        number, text = await attach_page(self.rig, home, "likes.md", word := self._word())
        page = self._keep("documents", self.rig.said(text, AUTHOR), word, home, number, "likes.md")
        tally[f"documents for a {scope}"] += 1
        later = [partial(self.remove_an_answer, page), partial(self.add_a_document, place, scope)] * 2
        later += map(partial, [self._erase_somehow, self.change_permissions, self.back_up_and_restore])
        self.agenda += [partial(self._use_memory, place), self.dice.choice(later), partial(self._use_memory)]

    async def correct(self):
        account = self.account
        account.expire(self.rig.now)
        if not (replies := [reply for reply in account.replies[-5:] if reply.request]):
            return
        reply = self.dice.choice(replies)
        place, request = reply.place, reply.request
        link = f"https://discord.com/channels/{place.session.partition(':')[2].replace(':', '/')}/{reply.id}"
        words = f"/knowledge correct {link.replace('/dm/', '/@me/')} {{}}"
        if not (answer := await self._give(words, place, _pool_of(place), reply.id, may_fail=not reply.must_stay)):
            return
        tally["corrections"] += 1
        account.excuse(request, reply.words)
        account.repeated_in[answer.words[0]] = {place}
        if request.said.author == answer.said.author or not account.is_withheld(request):
            answer.original = request
            answer.question = Known(request.said, request.said, place, request.words, copies={place})
        later = [partial(step, request) for step in (self.delete, self.edit, self.forget_me, self.wipe)]
        later += [partial(self._author_leaves, answer, place), partial(self.remove_an_answer, answer)]
        first = [self._outlive, self._use_memory, self._use_memory]
        self.agenda += [partial(self.dice.choice(first), place), self.dice.choice(later), partial(self.look, place)]

    async def _outlive(self, place):
        """Retention takes the question and its copy, and leaves the answer."""
        await self._set(place, "retention", "1d", "channel")
        await self.let_time_pass()
        await self.let_time_pass()
        await self.sweep()
        tally["corrections that outlived their question"] += 1

    async def _author_leaves(self, answer, place):
        await self.forget_me(Known(answer.said, answer.said, place, []))

    async def remove_an_answer(self, answer=None):
        standing = [one for one in self.account.answers if one.copies and answer in (None, one)]
        if standing:
            answer = self.dice.choice(standing)
            place = next(one for one in self.account.places if answer.place.session in (one.server, one.session))
            await self._command(f"/knowledge remove {answer.number}", place, self._staff(place))
            self.account.erase(answer)
            tally[f"{'documents' if answer.said.author == AUTHOR else 'official answers'} removed"] += 1

    async def ignore_or_unignore(self):
        member, ignored = self.dice.choice([MINA, JOON]), self.account.ignored
        verb = "unignore" if member in ignored else "ignore"
        told = (await self.rig.command(f"/knowledge {verb} <@{member.id}>", GENERAL)).text
        if "I know no member" not in told:
            assert told.startswith(("I now leave", "The messages and notes")), told
            ignored ^= {member}
            tally[f"members {verb}d"] += 1

    async def ignore_and_go_on(self):
        await self.ignore_or_unignore()
        place = self.dice.choice([one for one in self.account.places if one.server == GENERAL.server])
        between = self.dice.choice([self.finish_jobs, self._use_memory])
        self.agenda += [partial(step, place) for step in (self._use_memory, between, self.say)]
        self.agenda.append(partial(self.dice.choice([self.ask_the_room, self.post_a_digest])))

    async def _staff_step_in(self):
        await self.remove_an_answer()
        await self.ignore_or_unignore()

    async def ignore_during_a_turn(self):
        await self.say(GENERAL)
        where = [self.dice.choice(["wait", "reply", "reply"])]
        await self._interrupted(where, self.say(GENERAL), lambda *_: self.ignore_or_unignore())

    async def pin_and_go_on(self):
        await self.remember(place := self._place())
        self.agenda += [partial(self._use_memory, place)] * 2

    async def _use_memory(self, place=None):
        here = [self.say, self.say, self.say, self.look, self.catch_up, self.ask_in_private]
        anywhere = [self.post_a_digest, self.ask_the_room, self.erase_during_a_turn]
        await self.dice.choice([*(partial(step, place) for step in here), *anywhere])()


def _pool_of(place):
    return place if place.private else Place(place.channel)
