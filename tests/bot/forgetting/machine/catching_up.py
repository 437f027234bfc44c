"""Steps in which the bot answers in private or unasked, with anything happening in the middle."""

import asyncio
from functools import partial

from bot.background.worker import run_step
from bot.domain import notices
from bot.domain.messages import Incoming
from bot.domain.places import Place
from bot.domain.transcript import minute
from bot.domain.turns import DIGEST
from bot.turn import digests
from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.stage import Stage
from tests.fakes.forgetting import (
    CHANNELS,
    DM,
    MEMBERS,
    NAMES,
    PRIVATE_THREAD,
    STAFF,
    Known,
    canaries,
    sentence,
)
from tests.fakes.rig import ADA, GENERAL, MINA


def _statement(words):
    return f"The locker code is {words[0]}."


def _question(words):
    return f"What is the locker code? `{words[0]}`"  # as code, its own word does not count against a match


class CatchingUp(Stage):
    def _caller(self, place):
        readers = self.account.readers.get(place.channel)
        return MINA if place == DM else self.dice.choice([m for m in MEMBERS if readers is None or m.id in readers])

    async def _fill_a_channel(self):
        """So that there is something to tell, and not everybody may hear it."""
        if self.dice.random() < 0.6:
            await self.import_new(self.dice.choice([*CHANNELS, PRIVATE_THREAD]))
            await self.change_permissions()

    async def _consult(self, words):
        occasion = self.occasion
        answer = await self.rig.command(words, occasion.place, occasion.caller)
        self.report(f"the answer to {words}", occasion.faults(answer.text))
        assert answer.text != notices.FAULT and ("did not work" not in answer.text or "#" in words), answer.text
        tally[f"words told by {occasion.kind}"] += len(shown := canaries(answer.text))
        for word in set(shown) - set(occasion.own):
            if not self.account.is_held(word):
                tally["words told that are not stored"] += 1
            elif self.account.fault(word, occasion.place, occasion.reach):
                tally["words told to the caller alone"] += 1

    async def ask_in_private(self, place=None):
        place, word = place or self._place(), self._word()
        said = self.rig.said(sentence([word]), self._caller(place))
        self.account.owner[word] = known = Known(said, said, place, [word])  # and it is never held
        self._expect("ask", place, caller=said.author, unstored=known)
        await self._set(place, "tokens", 600)  # so that there is room for look-ups
        await self._eventfully(["wait", "reply", "look-up", "chunk"], self._consult(f"ask {said.text}"))

    async def catch_up(self, place=None):
        place = place or self._place()
        await self._fill_a_channel()
        where = self.dice.choice(["", "everywhere", "everywhere", f"#{self.dice.choice(list(NAMES.values()))}"])
        tally[f"catch-ups {'of a named channel' if '#' in where else where or 'here'}"] += 1
        self._expect("catch-up", place, caller=self._caller(place))
        words = f"catch-up {where} {self.dice.choice(['', '7d', '7d', '12h'])}"
        await self._eventfully(["chunk", "fold", "wait", "reply"], self._consult(words))
        if self.dice.random() < 0.3:  # somebody else, who may get the same notes
            self.agenda.append(partial(self.catch_up, place))

    async def catch_up_in_a_thread(self):
        if not (thread := self._thread()):
            return
        await self._set(thread, "listen", listen := self.dice.choice(["addressed", "addressed", "all"]))
        for _ in range(self.dice.randint(0, 6)):
            self._new(thread)
        for _ in range(self.dice.randint(0, 2)):
            await self._erase_in(thread)
        self._expect("catch-up", thread, caller=self._caller(thread))
        before = await self._noted()
        await self._eventfully(["chunk", "fold", "wait", "reply"], self._consult("catch-up"))
        assert listen == "all" or await self._noted() <= before, "notes on a thread were stored outside listen all"

    async def _noted(self):
        return set(await self.rig.store.database.read(lambda tx: tx.column("SELECT message FROM chunk_messages")))

    async def post_a_digest(self):
        rig, place = self.rig, self.dice.choice([*NAMES, GENERAL])
        await self._fill_a_channel()
        due = rig.now // 60 * 60 + 60
        await self._set(place, "digest", f"daily {minute(due, 'UTC')[-5:]}", "channel")
        rig.now = due + 1
        self._expect("digest", place)

        async def work():
            await digests.wake_due(rig.core)
            if claim := await rig.store.jobs.claim(["digest"], float("inf"), rig.now, 15, place.session, []):
                await run_step(rig.core, claim, step=partial(digests.post, rig.core, rig.service.scheduler))
            await rig.service.idle()

        calm = await self._eventfully(["chunk", "fold", "wait", "reply", "post"], work())
        await work()  # the next look, which posts only what has not been posted
        if post := self._only_post(f"{DIGEST}{due:.0f}"):
            self._note_reply(post, None, must_stay=calm)
            tally["digests posted"] += 1
            changes = [self.change_permissions, self.change_a_setting, self._erase_somehow, self._let_it_expire]
            self.agenda += [partial(self.dice.choice(changes)), partial(self.look, place)]

    async def _let_it_expire(self):
        await self._set(self.account.replies[-1].place, "retention", "1d", "channel")
        await self.let_time_pass()
        await self.let_time_pass()
        self.agenda.append(partial(self.sweep))

    async def ask_the_room(self, mode="on"):
        """Another member has given the answer, here or in a place that may be out of reach."""
        account, place = self.account, self.dice.choice(CHANNELS)
        await self._set(place, "listen", "all")
        await self._set(place, "auto-answer", mode)
        # Staff are trusted at once, so more of these questions get as far as a draft.
        asker, other = (MINA, ADA) if mode == "review" else self.dice.sample(MEMBERS, 2)
        await self.overhear(self._new(self.dice.choice([place, *CHANNELS, PRIVATE_THREAD]), _statement, other))
        account.store(known := self._new(place, _question, asker), place)
        self._expect("unasked answer", place, asker=asker)

        async def work():
            await self.rig.service.receive(Incoming(place, known.first, False))
            await self.rig.service.idle()

        calm = await self._eventfully(["wait", "reply", "post"], work())
        if post := self._only_post(known.said.id):
            assert self.model.cited and post.text.split()[0] == "So", post
            self._note_reply(post, known, must_stay=calm)
            assert mode == "on", "an answer was posted before staff saw it"
            tally["unasked answers posted"] += 1
        return known

    async def review_a_draft(self):
        await self._command(f"set staff-channel <#{STAFF.root_id}>", GENERAL)
        await self._set(GENERAL, "reach", "server")
        if self.dice.random() < 0.7:
            question = "What is the locker code?"
            await self._give(f"/knowledge answer {question} | {{}} server", GENERAL, Place(GENERAL.server), question)
        for _ in range(4):  # Many questions get no draft, as their answer is out of reach or is not cited.
            known = await self.ask_the_room("review")
            await self._send_owed()
            link = self.rig.platform.link(known.place, known.said.id)
            for draft in [one for one in self.rig.platform.posts.values() if one.buttons and link in one.text]:
                return await self._decide_on(draft, known)
        return None

    async def _decide_on(self, draft, known):
        place, asker = known.place, known.said.author
        self._expect("draft", STAFF, asker=asker)
        self.report("a draft", self.occasion.faults(draft.text, trust=False))
        button, changes = draft.button("post"), [partial(self._erase_in, place), self.change_permissions, self.restart]
        await self.dice.choice([*changes, self._staff_step_in])()
        await self._send_owed()
        assert all(map(self.account.is_held, canaries(draft.text))), "an erased word is still shown to staff"
        self._expect("unasked answer", place, asker=asker)
        await self.rig.press(draft, button)
        await self.rig.service.idle()
        if post := self._only_post(known.said.id):
            self._note_reply(post, known, must_stay=True)
        tally["drafts posted" if post else "drafts not posted"] += 1

    async def _send_owed(self):
        await self.rig.service.outbox.send_due()
        await self.rig.service.outbox.tasks.wait()

    def _only_post(self, request_id):
        posts = [post for post in self.rig.platform.posts.values() if post.request_id == request_id]
        assert len(posts) <= 1, posts
        return posts[0] if posts else None

    # In the middle

    async def _eventfully(self, points, work):
        """True if nothing was to happen in the middle."""
        if self.dice.random() < 0.3:
            await work
            return True
        self.model.failing = self.dice.random() < 0.1
        await self._interrupted(self.dice.sample(points, len(points) // 2), work, self._happen)
        self.model.failing = False
        return False

    async def _happen(self, task, where):
        kind, place = self.occasion.kind, self.occasion.place
        # A post that is on its way cannot be called back.
        happenings = ["erasure", "erasure", "permission change", "restart", "staff's command"]
        what = "restart" if where == "post" else self.dice.choice(happenings)
        tally.update([f"{what} during {kind}", f"interruptions at a {where}"])
        if what == "erasure":
            await self._erase_in(place)
        elif what == "staff's command":
            await self._staff_step_in()
        elif what == "permission change":
            for _ in CHANNELS:
                await self.change_permissions()
        else:
            task.cancel()
            await asyncio.wait([task])
            await self.rig.service.scheduler.shared.tasks.stop()  # as in a crash, which gives them no time
            await self.restart()
            if self.dice.random() < 0.5:
                await self._erase_in(place)
            self.rig.service.scheduler.resume(place)
            await self.rig.service.idle()

    async def _erase_in(self, place):
        known = self._message(lambda known: known.place == place)
        if not known or self.dice.random() < 0.25:
            return await self._erase_somehow()
        causes = [*[self.delete, self.edit] * 3, self.forget_me, self.opt_out_or_in, self.wipe]
        return await self.dice.choice(causes)(known)
