"""Whatever members, admins, platforms and crashes do, in any order, no erased or forbidden word reaches a prompt.

Events also arrive late, twice and out of order, and the platform and exports hand back old versions.
FORGETTING_STEPS raises the number of steps, and FORGETTING_SEED chooses other ones.
"""

import asyncio
import itertools
import os
import random
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from bot.background.worker import run_step
from bot.domain.errors import ModelError
from bot.domain.messages import Entry, Incoming
from bot.domain.notes import note_number
from bot.domain.places import Place
from bot.domain.ports import HistoryPage
from bot.forgetting import retention
from bot.forgetting.erase import scrub
from bot.import_export import seed as import_entries
from bot.memory.strategies import STRATEGIES
from storage.erasure.dependents import Dependents
from storage.tables import facts, late_events, members, reply_sources, summaries
from tests.fakes import forgetting
from tests.fakes.forgetting import CHANNELS, DAY, DM, ELSEWHERE, MEMBERS, Known, Reply, canaries, sentence
from tests.fakes.rig import ADA, GENERAL, MINA, Rig, text_of

STEPS, SEED = int(os.environ.get("FORGETTING_STEPS", 0)), int(os.environ.get("FORGETTING_SEED", 1))
STEPS_A_RUN = 100
numbers = st.integers(0, 2**32)
tally = Counter()


class World:
    """Does each thing twice: to the real core, and to the account. Its public coroutines are the steps."""

    def __init__(self, database, dice):
        self.rig, self.account = Rig(database, forgetting.HashEmbedder()), forgetting.Account()
        self.rig.model.reply, self.rig.model.derive = self._reply, self._derive
        self.rig.platform.thread_start, self.rig.platform.latest = self._thread_start, self._latest
        self.rig.platform.audience = self.account.audiences()
        self.faults, self.agenda, self.numbers = [], [], itertools.count(1)
        self.redeliveries = []  # events that have been applied or overtaken, and may come again at any time
        self.dice, self.asking, self.pause, self.failing = dice, None, None, False

    # The model and the platform

    async def _reply(self, request):
        known, account = self.asking, self.account
        place, strategy = known.place, account.setting(known.place, "strategy")
        shown = canaries(text_of(request))
        remembered = [word for word in shown if known.was_stored or word not in known.words]
        reach = account.setting(place, "reach") if STRATEGIES[strategy].reaches else "session"
        self._check(f"a {strategy} prompt", remembered, place, reach)
        tokens, limit = forgetting.memory_tokens(request), int(account.setting(place, "tokens"))
        if strategy not in ("buffer", "window") and tokens > limit:
            self.faults.append(f"{strategy} took {tokens} tokens of {limit}")
        tally.update({f"prompts, {strategy}": 1, "remembered words": len(set(shown) - set(known.words))})
        tally.update(f"prompts with {part}" for part in ("[Summary", "[Known", "[Earlier") if part in text_of(request))
        await self._wait("reply")
        return " ".join(["So", *self.dice.sample(shown, min(len(shown), self.dice.choice([0, 1, 2, 4, 8])))])

    async def _derive(self, request):
        words = canaries(text_of(request))
        if erased := [word for word in words if not self.account.is_held(word)]:
            self.faults.append(f"background work was shown {erased}, which were erased")
        elif words and not set.intersection(*map(self.account.holders, words)):
            self.faults.append(f"background work mixed sessions: {words}")
        tally["background prompts"] += 1
        await self._wait("job")
        if self.failing and self.dice.random() < 0.5:
            raise ModelError("the provider is down")
        return "I cannot." if self.failing and request.json_schema else forgetting.derived(request)

    async def _thread_start(self, place, before_id, limit):
        """The account follows what the bot reads. A slow answer may hold a message as it was before an edit."""
        account, rereading = self.account, place in self.account.joined
        account.joined.add(place)
        found = [(k, self.dice.choice([k.said, k.said, k.first])) for k in self._past(place) if k.said.id != before_id]
        for known, said in found:
            tally["old versions read back"] += said != known.said
            if said == known.said and not (rereading and account.wiped_since(known, place)):
                account.store(known, place)
        account.expire(self.rig.now)
        return [said for _, said in found]

    async def _latest(self, place, limit):
        return HistoryPage([known.said for known in self._past(place) if not known.deleted], 0)

    def _past(self, thread):
        """Deleted messages too, as a platform's cache may hand them back."""
        root = thread.session.rpartition(":")[2]
        return [k for k in self.account.known if not k.note and (k.place == thread or k.said.id == root)]

    async def _wait(self, where):
        if self.pause and self.pause.where == where and not self.pause.reached.is_set():
            self.pause.reached.set()
            await self.pause.over.wait()

    def _check(self, what, words, place, reach):
        faults = (self.account.fault(word, place, reach) for word in words)
        self.faults += [f"{what}: {fault}" for fault in faults if fault]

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

    def _new(self, place, **fields):
        word = self._word()
        said = self.rig.said(sentence([word]), self._member(place), **fields)
        return self.account.add(Known(said, said, place, [word]))

    async def _command(self, words, place, by=ADA):
        answer = await self.rig.command(words, place, by)
        assert "did not work" not in answer.text or words.startswith("remember"), answer.text
        return answer

    async def _set(self, place, name, value, scope="server"):
        await self._command(f"set {name} {value} {scope} confirm", place)
        key = (place.server, name) if scope == "server" else (place.channel, name, scope)
        self.account.settings[key] = str(value)
        self.account.expire(self.rig.now)

    # Talking

    async def begin(self):
        await self.rig.__aenter__()
        for place in (GENERAL, DM, ELSEWHERE):
            await self._set(place, "strategy", self.dice.choice(list(STRATEGIES)))
            await self._set(place, "tokens", self.dice.choice([80, 120, 300]))
        await self._set(GENERAL, "reach", self.dice.choice(["channel", "server", "server"]))
        await self._set(GENERAL, "listen", self.dice.choice(["addressed", "all"]))
        await self.converse()

    async def say(self, place=None, quoted=None):
        known = self._new(place or self._place(), reply_to=quoted and quoted.said.id)
        if quoted:
            self.account.store(quoted, known.place)
        await self._ask(known, quoted)

    async def _ask(self, known, quoted=None):
        account, place, self.asking, known.addressed = self.account, known.place, known, True
        is_new = not (known.barred or place in known.copies)
        if is_new and account.wiped_since(known, place):
            known.barred.add(place)
        account.store(known, place)
        known.was_stored = place in known.copies
        account.expire(self.rig.now)
        await self.rig.service.receive(Incoming(place, known.first, True, quoted=quoted and quoted.said))
        await self.rig.service.idle()
        posts = [post for post in self.rig.platform.posts.values() if post.request_id == known.said.id]
        may_pass = not is_new or known.deleted or (known.was_stored and place not in known.copies)
        assert [post.text[:2] for post in posts] == ["So"] or (may_pass and not posts), posts
        if posts and place in known.copies:
            account.replies.append(Reply(posts[0].id, place, known, canaries(posts[0].text)))
            account.replies[-1].must_stay = not self.pause
            for word in canaries(posts[0].text):
                account.repeated_in.setdefault(word, set()).add(place)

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

    async def join_a_thread(self):
        if root := self._message(lambda known: known.place in (*CHANNELS, ELSEWHERE)):
            thread = Place(f"{root.place.server}:{root.said.id}", root.place.session)
            if thread not in self.account.places:
                self.account.places.append(thread)
                self._new(thread)
            await self.say(thread)

    async def remember(self):
        place, word = self._place(), self._word()
        said = self.rig.said(f"Mind {word}", self._member(place))
        if "Pinned" in (await self._command(f"remember {said.text}", place, said.author)).text:
            home = place if place.private else Place(place.channel)
            self.account.add(Known(said, said, home, [word], note=True, copies={home}))

    async def import_new(self):
        place = self._place()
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
            assert len(self.rig.model.replies) == calls

    # Erasing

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
        words = [*self.dice.choice([[], known.words[-1:]]), self._word()]
        self.rig.now += 1
        said = replace(known.said, text=sentence(words), edited=self.rig.now)
        self.redeliveries.append(partial(self._tell, "edited", known.place, said))
        await self.redeliveries[-1]()
        self.account.excuse(known, set(known.words) - set(words))
        if (known.place.server, said.author.id) in self.account.opted_out:
            self.account.erase(known)
        known.said, known.words = said, words
        self.account.owner[words[-1]] = known

    async def delete(self, first=None, count=1):
        if first := first or self._message():
            chosen = {first.said.id: first}
            for _ in range(count - 1):
                other = self._message(lambda known: known.place == first.place)
                chosen[other.said.id] = other
            self.redeliveries.append(partial(self._tell, "deleted", first.place, list(chosen)))
            await self.redeliveries[-1]()
            for known in chosen.values():
                self.account.erase(known)
                known.deleted = True
                known.barred.add(known.place)

    async def delete_in_bulk(self):
        await self.delete(count=4)

    async def delete_a_reply(self):
        if self.account.replies:
            reply = self.dice.choice(self.account.replies)
            await self.rig.service.deleted(reply.place, [reply.id])
            self.account.excuse(reply.request, reply.words)

    async def delete_a_place(self):
        await self.rig.service.place_deleted(place := self._place())
        self._wiped(place, "here" if place.parent else "channel")

    async def forget(self):
        if held := [known for known in self.account.known if known.place in known.copies]:
            known = self.dice.choice(held)
            notes = (await self.rig.store.turns.session_state(known.place)).notes
            numbers = [note_number(note) for note in notes if note.text == known.said.text]
            link = self.rig.platform.link(known.place, known.said.id)
            name = self.dice.choice([known.said.text, *(numbers if known.note else [link])])
            await self._command(f"forget {name}", known.place, self.dice.choice([ADA, known.said.author]))
            self.account.erase(known)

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
        self.account.silent_until[place.server, member.id] = self.rig.now
        self.account.erase_thoroughly(place.server, lambda known: known.said.author == member and known.copies)

    async def opt_out_or_in(self, known=None):
        place, member = self._whose(known)
        key, out = (place.server, member.id), self.account.opted_out
        await self._command("opt-in" if key in out else "opt-out", place, member)
        out ^= {key}
        self.account.silent_until[key] = self.rig.now

    async def set_retention(self):
        value, scope = self.dice.choice(["1d", "1d", "forever"]), self.dice.choice(["server", "channel"])
        await self._set(self._place(), "retention", value, scope)

    async def let_time_pass(self):
        self.rig.now += 0.6 * DAY
        self.account.expire(self.rig.now)

    async def _erase_somehow(self):
        causes = [self.delete, self.delete, self.edit, self.edit, self.forget, self.wipe, self.forget_me]
        await self.dice.choice(causes)()

    async def _interrupted(self, where, work):
        self.pause = pause = SimpleNamespace(where=where, reached=asyncio.Event(), over=asyncio.Event())
        task, reached = asyncio.create_task(work), asyncio.create_task(pause.reached.wait())
        await asyncio.wait([task, reached], return_when=asyncio.FIRST_COMPLETED)
        if pause.reached.is_set():
            tally[f"erasures during a {where}"] += 1
            await self._erase_somehow()
        pause.over.set()
        reached.cancel()
        await task
        self.pause = None

    async def erase_during_a_turn(self):
        """While the turn waits for its place at the model, or for the model's answer."""
        where, shared = self.dice.choice(["wait", "reply"]), self.rig.service.scheduler.shared

        @asynccontextmanager
        async def enter(server):
            await self._wait("wait")
            if self.pause.reached.is_set():  # a turn that starts again waits until the account is up to date
                await self.pause.over.wait()
            yield

        gate, shared.gate = shared.gate, SimpleNamespace(enter=enter)
        await self._interrupted(where, self.say())
        shared.gate = gate

    async def erase_during_a_job(self):
        place, self.failing = self._place(), self.dice.random() < 0.3
        for _ in range(3):
            await self.say(place)
        await self._interrupted("job", self.finish_jobs(place))
        self.failing = False

    # Settings, permissions and the process

    async def switch_strategy(self):
        await self._set(self._place(), "strategy", self.dice.choice(list(STRATEGIES)))

    async def change_a_setting(self):
        choices = {"tokens": [60, 80, 120, 600], "reach": ["session", "channel", "server", "server"]}
        name, values = self.dice.choice([*choices.items(), ("listen", ["addressed", "all"])])
        await self._set(self._place(), name, self.dice.choice(values))

    async def change_permissions(self):
        some = {member.id for member in self.dice.sample(MEMBERS, self.dice.randint(1, 3))}
        self.account.readers[self.dice.choice(CHANNELS).session] = self.dice.choice([None, some, some])
        self.rig.platform.audience = self.account.audiences()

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
        self.failing = True
        await self.run_a_job(self._place().server)
        self.failing = False

    async def sweep(self):
        await retention.expire_everywhere(self.rig.core)
        await scrub(self.rig.core)
        for known in self.account.known:
            known.expired = False

    async def restart(self):
        await self.rig.restart()

    # Looking

    async def look(self):
        """The commands that show memory are held to the rule for prompts."""
        place = self._place()
        word = self.dice.choice([*self.account.owner, "like"])
        for words in ("why", "prompt", "facts", "search like", f"search {word}", "show"):
            answer = await self._command(words, place)
            shown = canaries(answer.text + "".join(file.data.decode() for file in answer.files))
            self._check(words, shown, place, self.account.setting(place, "reach"))
            tally["words shown by commands"] += len(shown)

    async def audit(self):
        """Only what is held is stored, and all of that is."""

        async def read(tx):
            held = await tx.rows("SELECT session, external_id, role, text FROM messages WHERE hidden = 0")
            return held, [row[0] for row in await tx.rows("SELECT body FROM texts")]

        account, (held, texts) = self.account, await self.rig.store.database.read(read)
        assert not self.faults, self.faults
        stored = canaries(" ".join(texts))
        outlived = [word for word in stored if not account.is_held(word) and not account.owner[word].expired]
        assert not outlived, f"{outlived} were erased, and are still stored"
        wanted = {(place.session, known.said.text) for known in account.known for place in known.copies}
        assert not (lost := wanted - {(row[0], row[3]) for row in held}), f"{lost} were not erased, and are gone"
        wanted = {reply.id for reply in account.replies if reply.must_stay}
        assert not (lost := wanted - {row[1] for row in held}), f"the replies {lost} had no reason to go"


# Hypothesis chooses a kind, and the dice one of its steps, by weight.
TALK = {"say": 6, "converse": 3, "overhear": 2, "quote": 1, "join_a_thread": 1, "remember": 1, "import_new": 1}
ERASE = {
    "edit": 5, "delete": 5, "delete_in_bulk": 1, "delete_a_reply": 1, "delete_a_place": 1, "forget": 2, "wipe": 1,
    "forget_me": 1, "let_time_pass": 3, "erase_during_a_turn": 3, "erase_during_a_job": 2,
}  # fmt: skip
CHANGE = {"switch_strategy": 3, "change_a_setting": 3, "change_permissions": 3, "opt_out_or_in": 1, "set_retention": 2}
RUN = {"run_a_job": 2, "finish_jobs": 2, "fail_a_job": 1, "sweep": 1, "restart": 1}
LATE = {"delay": 5, "arrive_late": 2, "edit_twice": 1, "repeat_a_change": 2, "import_again": 1, "redeliver": 1}
LOOK = {"look": 3}
KINDS = {
    "any": TALK | ERASE | CHANGE | RUN | LATE | LOOK, "talk": TALK, "erase": ERASE, "change": CHANGE, "run": RUN | LOOK,
    "late": LATE,
}  # fmt: skip


def machine_on(new_database, salt):
    class Forgetting(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.runner, self.world = asyncio.Runner(), None

        @initialize(number=numbers)
        def begin(self, number):
            self.world = World(new_database(), random.Random(f"{salt} {number}"))
            self.runner.run(self.world.begin())

        @rule(kind=st.sampled_from(list(KINDS)), number=numbers)
        def take_a_step(self, kind, number):
            dice = self.world.dice = random.Random(f"{self.world.dice.random()} {number}")
            steps = KINDS[kind] if dice.random() < 0.9 else TALK  # or there would be little to erase
            (name,) = dice.choices(list(steps), list(steps.values()))
            step = self.world.agenda.pop(0) if self.world.agenda else partial(getattr(self.world, name))
            note(step.func.__name__)
            self.runner.run(step())
            tally["steps"] += 1

        @invariant()
        def nothing_erased_or_forbidden_was_shown(self):
            self.runner.run(self.world.audit())

        def teardown(self):
            with self.runner:
                if self.world:
                    self.runner.run(self.world.rig.__aexit__())

    return Forgetting


def run(new_database, steps):
    chosen = settings(
        max_examples=10**9, stateful_step_count=STEPS_A_RUN, deadline=None, database=None,
        phases=[Phase.generate], suppress_health_check=list(HealthCheck), report_multiple_bugs=False,
    )  # fmt: skip
    tally.clear()
    for salt in itertools.count(SEED * 100_000):
        machine = seed(salt)(machine_on(new_database, salt))
        run_state_machine_as_test(machine, settings=settings(chosen, max_examples=max(2, min(steps // 600, 20))))
        print(dict(sorted(tally.items())), flush=True)
        if tally["steps"] >= steps:
            break


@pytest.fixture
def new_file(tmp_path):
    def make():
        for file in tmp_path.iterdir():
            file.unlink()
        return tmp_path / "memory.db"

    return make


@pytest.mark.slow
def test_no_erased_or_forbidden_word_reaches_a_prompt_on_sqlite(new_file):
    run(new_file, STEPS or 900)
    assert {f"prompts, {strategy}" for strategy in STRATEGIES} <= tally.keys()
    assert {f"prompts with {part}" for part in ("[Summary", "[Known", "[Earlier")} <= tally.keys()
    assert all(tally[kind] for kind in ("messages overtaken by an edit", "changes repeated or overtaken"))


def test_no_erased_or_forbidden_word_reaches_a_prompt_on_postgres(postgres, postgres_url):
    def emptied():
        postgres.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public", postgres_url)
        return postgres_url

    run(emptied, STEPS or 150)


def returning(value):
    async def step(*_):
        return value

    return step


@pytest.mark.parametrize(
    ("owner", "step", "result"),
    [
        (summaries, "forget", None),
        (facts, "forget", None),
        (reply_sources, "drop_prompts", None),
        (Dependents, "_follow_sources", None),
        (late_events, "outdated", set()),
        (late_events, "wiped_at", 0),
        (members, "withheld", []),
    ],
    ids=["summaries", "facts", "the stored prompt", "later replies", "late versions", "late wipes", "late members"],
)
def test_the_machine_catches_an_erasure_that_skips(owner, step, result, new_file, monkeypatch):
    monkeypatch.setattr(owner, step, returning(result))
    with pytest.raises(AssertionError, match="erased"):
        run(new_file, 1200)
