"""Steps in which messages arrive: on time, late, twice or from a file."""

from functools import partial

from bot.domain.messages import Entry, Incoming
from bot.domain.places import Place
from bot.import_export import seed as import_entries
from bot.memory.strategies import STRATEGIES
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import DM, ELSEWHERE, NAMES, Known
from tests.fakes.rig import GENERAL, JOON


class Talking(Stage):
    async def begin(self):
        await self._start()
        for place in (GENERAL, DM, ELSEWHERE):
            await self._set(place, "strategy", self.dice.choice(list(STRATEGIES)))
            await self._set(place, "tokens", self.dice.choice([80, 120, 300]))
        await self._set(GENERAL, "reach", self.dice.choice(["channel", "server", "server"]))
        await self._set(GENERAL, "listen", self.dice.choice(["addressed", "all"]))
        await self.converse()
        if self.dice.random() < 0.5:
            await self._set(GENERAL, "staff", f"<@{JOON.id}>")
            self.account.staff.add(JOON)

    async def say(self, place=None, quoted=None):
        known = self._new(place or self._place(), reply_to=quoted and quoted.said.id)
        if quoted:
            self.account.store(quoted, known.place)
        await self._ask(known, quoted)

    async def _ask(self, known, quoted=None):
        account, place, known.addressed = self.account, known.place, True
        is_new = not (known.barred or place in known.copies)
        if is_new and account.wiped_since(known, place):
            known.barred.add(place)
        account.store(known, place)
        known.was_stored = place in known.copies
        account.expire(self.rig.now)
        strategy = account.setting(place, "strategy")
        unstored = None if known.was_stored else known
        wide = STRATEGIES[strategy].reaches
        self._expect(strategy, place, wide=wide, unstored=unstored, asker=known.said.author, quoted=quoted)
        await self.rig.service.receive(Incoming(place, known.first, True, quoted=quoted and quoted.said))
        await self.rig.service.idle()
        posts = [post for post in self.rig.platform.posts.values() if post.request_id == known.said.id]
        if not posts:  # An erasure may end the turn before the account has followed it.
            await self.held_up()
        may_pass = not is_new or known.deleted or (known.was_stored and place not in known.copies)
        assert [post.text.split()[0] for post in posts] == ["So"] or (may_pass and not posts), posts
        self.report("a posted reply", self.occasion.distrusted(" ".join(post.text for post in posts)))
        if posts and place in known.copies:
            self._note_reply(posts[0], known, must_stay=not self.pause)

    async def converse(self):
        """The next few steps stay in one place, so that it comes to have a summary."""
        await self.say(place := self._place())
        self.agenda = [*[partial(self.say, place)] * self.dice.randint(1, 3), partial(self.finish_jobs, place)]

    async def delay(self):
        """The message is on the platform, where anything may happen to it before the bot hears of it."""
        known = self._new(self._place())
        known.delayed, known.addressed = True, self.dice.random() < 0.5
        overtakers = [self.edit, self.edit_twice, self.delete, self.forget_me, self.wipe, self.opt_out_or_in]
        self.agenda += self.dice.choice([[], [partial(self._overtake, known, self.dice.choice(overtakers))]])

    async def _overtake(self, known, step):
        await step(known)
        await self.arrive_late(known)

    async def arrive_late(self, known=None):
        if not (known := known or self.dice.choice([k for k in self.account.known if k.delayed] or [None])):
            return
        known.delayed = False
        tally["late messages"] += 1
        tally["messages overtaken by an edit"] += known.first != known.said
        await (self._ask(known) if known.addressed else self.overhear(known))

    async def overhear(self, known=None):
        place = (known := known or self._new(self._place())).place
        if self.account.setting(place, "listen") == "all" and not self.account.wiped_since(known, place):
            self.account.store(known, place)
            self.account.expire(self.rig.now)
        await self.rig.service.receive(Incoming(place, known.first, False, for_others=True))
        await self.rig.service.idle()

    async def quote(self):
        if quoted := self.dice.choice([None, *(known for known in self.account.known if not known.note)]):
            await self.say(quoted.place, quoted)

    def _thread(self):
        if not (root := self._message(lambda known: known.place in NAMES)):
            return None
        thread = Place(f"{root.place.server}:{root.said.id}", root.place.session)
        if thread not in self.account.places:
            self.account.places.append(thread)
            self._new(thread)
        return thread

    async def join_a_thread(self):
        if thread := self._thread():
            await self.say(thread)

    async def remember(self, place=None):
        place, word = place or self._place(), self._word()
        said = self.rig.said(f"Mind {word}", self._member(place))
        if "Pinned" in (await self._command(f"remember {said.text}", place, said.author)).text:
            home = place if place.private else Place(place.channel)
            self.account.add(Known(said, said, home, [word], note=True, copies={home}))

    async def import_new(self, place=None):
        place = place or self._place()
        fresh = [self._new(place) for _ in range(self.dice.randint(1, 8))]
        for known in fresh:
            self.account.store(known, place)
        await import_entries(self.rig.core, [Entry(place, known.said) for known in fresh])

    async def import_again(self):
        """An older export, which also holds what the bot never stored."""
        exported = [*self._seen(), *(k for k in self.account.known[-6:] if not k.note)]
        for known in exported:
            if known.first == known.said:
                self.account.store(known, known.place)
        self.account.expire(self.rig.now)
        await import_entries(self.rig.core, [Entry(known.place, known.first) for known in exported])

    async def repeat_a_change(self):
        if self.redeliveries:
            tally["changes repeated or overtaken"] += 1
            await self.dice.choice(self.redeliveries)()

    async def redeliver(self):
        if found := [known for known in self._seen() if not known.delayed]:
            known, calls = self.dice.choice(found), len(self.rig.model.replies)
            await self.rig.service.receive(Incoming(known.place, known.first, known.addressed, for_others=True))
            await self.rig.service.edited(known.place, known.first)
            await self.rig.service.idle()
            assert len(self.rig.model.replies) == calls, "a message was answered again"
