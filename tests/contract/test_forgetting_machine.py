"""Whatever members, admins, platforms and crashes do, in any order, no erased or forbidden word reaches a prompt.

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

from bot import retention
from bot.derive.worker import run_step
from bot.erasure import scrub
from bot.errors import ModelError
from bot.memory.strategies import STRATEGIES
from bot.places import Place
from bot.records import note_number
from bot.seeding import seed as import_entries
from bot.types import Entry, Incoming
from storage import facts, summaries, traces
from storage.fallout import Fallout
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
        self.rig.platform.thread_start = self._thread_start
        self.rig.platform.audience = self.account.audiences()
        self.faults, self.agenda, self.numbers = [], [], itertools.count(1)
        self.dice, self.asking, self.pause, self.failing = dice, None, None, False

    # The model and the platform

    async def _reply(self, request):
        known, account = self.asking, self.account
        place, strategy = known.place, account.setting(known.place, "strategy")
        shown = canaries(text_of(request))
        remembered = [word for word in shown if known.was_stored or self.account.owner[word] is not known]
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
        return [known.said for known in self._past(place) if known.said.id != before_id]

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
        known = self.asking = self._new(place := place or self._place(), reply_to=quoted and quoted.said.id)
        account, known.addressed = self.account, True
        if quoted:
            account.store(quoted, place, from_the_past=True)
        account.store(known, place)
        if place.parent and place not in account.joined:
            account.joined.add(place)
            for earlier in self._past(place):
                account.store(earlier, place, from_the_past=True)
        account.expire(self.rig.now)
        known.was_stored = bool(known.copies)
        await self.rig.service.receive(Incoming(place, known.said, True, quoted=quoted and quoted.said))
        await self.rig.service.idle()
        posts = [post for post in self.rig.platform.posts.values() if post.request_id == known.said.id]
        assert [post.text[:2] for post in posts] == ["So"] or (known.was_stored and not known.copies), posts
        if posts and known.copies:
            account.replies.append(Reply(posts[0].id, place, known, canaries(posts[0].text)))
            account.replies[-1].must_stay = not self.pause
            for word in canaries(posts[0].text):
                account.echoed.setdefault(word, set()).add(place)

    async def converse(self):
        """The next few steps stay in one place, so that it comes to have a summary."""
        await self.say(place := self._place())
        self.agenda = [*[partial(self.say, place)] * self.dice.randint(1, 3), partial(self.finish_jobs, place)]

    async def overhear(self):
        known = self._new(place := self._place())
        if self.account.setting(place, "listen") == "all":
            self.account.store(known, place)
        await self.rig.service.receive(Incoming(place, known.said, False, for_others=True))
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
            self.account.store(known, place, from_the_past=True)
        await import_entries(self.rig.core, [Entry(place, known.said) for known in fresh])

    async def import_again(self):
        await import_entries(self.rig.core, [Entry(known.place, known.first) for known in self._seen()])

    async def redeliver(self):
        if found := self._seen():
            known, calls = self.dice.choice(found), len(self.rig.model.replies)
            await self.rig.service.receive(Incoming(known.place, known.first, known.addressed, for_others=True))
            await self.rig.service.edited(known.place, known.first)
            await self.rig.service.idle()
            assert len(self.rig.model.replies) == calls

    # Erasing

    async def edit(self):
        if not (known := self._message()):
            return
        words = [*self.dice.choice([[], known.words[-1:]]), self._word()]
        self.rig.now += 1
        said = replace(known.said, text=sentence(words), edited=self.rig.now)
        await self.rig.service.edited(known.place, said)
        self.account.excuse(known, set(known.words) - set(words))
        if (known.place.server, said.author.id) in self.account.opted_out:
            self.account.erase(known)
        known.said, known.words = said, words
        self.account.owner[words[-1]] = known

    async def delete(self, count=1):
        if first := self._message():
            chosen = {first.said.id: first}
            for _ in range(count - 1):
                other = self._message(lambda known: known.place == first.place)
                chosen[other.said.id] = other
            await self.rig.service.deleted(first.place, list(chosen))
            for known in chosen.values():
                self.account.erase(known)
                known.deleted = True
                known.barred.add(known.place)

    async def delete_in_bulk(self):
        await self.delete(4)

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
            notes = (await self.rig.store.turns.scene(known.place)).notes
            numbers = [note_number(note) for note in notes if note.text == known.said.text]
            link = self.rig.platform.link(known.place, known.said.id)
            name = self.dice.choice([known.said.text, *(numbers if known.note else [link])])
            await self._command(f"forget {name}", known.place, self.dice.choice([ADA, known.said.author]))
            self.account.erase(known)

    async def wipe(self):
        place, scope = self._place(), self.dice.choice(["here", "here", "channel", "server"])
        await self._command(f"wipe {scope} confirm", place)
        self._wiped(place, scope)

    def _wiped(self, place, scope):
        def chosen(known):
            if scope == "here":
                return known.copies if place == known.place and place in known.copies else known.copies & {place}
            return known.copies if scope == "server" or known.place.channel == place.channel else ()

        self.account.erase_thoroughly(place.server, chosen)

    async def forget_me(self):
        member = self._member(place := self._place())
        await self._command("forget-me confirm", place, member)
        self.account.silent_until[place.server, member.id] = self.rig.now
        self.account.erase_thoroughly(place.server, lambda known: known.said.author == member and known.copies)

    async def opt_out_or_in(self):
        member = self._member(place := self._place())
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
        where, core = self.dice.choice(["wait", "reply"]), self.rig.core

        @asynccontextmanager
        async def enter(server):
            await self._wait("wait")
            if self.pause.reached.is_set():  # a turn that starts again waits until the account is up to date
                await self.pause.over.wait()
            yield

        gate, core.gate = core.gate, SimpleNamespace(enter=enter)
        await self._interrupted(where, self.say())
        core.gate = gate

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
RUN = {"run_a_job": 2, "finish_jobs": 2, "fail_a_job": 1, "sweep": 1, "restart": 1, "import_again": 1, "redeliver": 1}
LOOK = {"look": 3}
KINDS = {"any": TALK | ERASE | CHANGE | RUN | LOOK, "talk": TALK, "erase": ERASE, "change": CHANGE, "run": RUN | LOOK}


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


def test_no_erased_or_forbidden_word_reaches_a_prompt_on_sqlite(new_file):
    run(new_file, STEPS or 900)
    assert {f"prompts, {strategy}" for strategy in STRATEGIES} <= tally.keys()
    assert {f"prompts with {part}" for part in ("[Summary", "[Known", "[Earlier")} <= tally.keys()


def test_no_erased_or_forbidden_word_reaches_a_prompt_on_postgres(postgres, postgres_url):
    def emptied():
        postgres.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public", postgres_url)
        return postgres_url

    run(emptied, STEPS or 150)


async def nothing(*_):
    pass


@pytest.mark.parametrize(
    ("owner", "step"),
    [(summaries, "forget"), (facts, "forget"), (traces, "drop_prompts"), (Fallout, "_follow_sources")],
    ids=["summaries", "facts", "the stored prompt", "later replies"],
)
def test_the_machine_catches_an_erasure_that_skips(owner, step, new_file, monkeypatch):
    monkeypatch.setattr(owner, step, nothing)
    with pytest.raises(AssertionError, match="erased"):
        run(new_file, 1200)
