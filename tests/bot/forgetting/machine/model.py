"""The model of the state machine. It checks all that it is shown, and repeats some of it."""

import asyncio
import re

from adapters.tokens.estimate import estimate
from bot.domain.errors import ModelError
from bot.memory.catch_up.points import NOTHING
from bot.monitoring.spending import billed_call
from tests.bot.forgetting.machine.occasion import tally
from tests.fakes import forgetting
from tests.fakes.forgetting import canaries
from tests.fakes.rig import results_of, text_of

_NOTE_MARK = re.compile(r"nt\d+y")


class Model:
    def __init__(self, world):
        self.world, self.account = world, world.account
        self.failing = False  # half of the background calls do
        self.cited = False  # its last answer did
        self.on_their_way = set()  # the tasks whose call for notes has passed the bot's checks, and has not arrived

    async def billed_call(self, *arguments):
        self.on_their_way.add(task := asyncio.current_task())
        try:
            return await billed_call(*arguments)
        finally:
            self.on_their_way.discard(task)

    async def reply(self, request):
        world, occasion, text = self.world, self.world.occasion, text_of(request)
        world.report(f"a {occasion.kind} prompt", occasion.faults(text))
        if occasion.kind not in ("buffer", "window", "catch-up", "digest"):
            tokens = max([forgetting.memory_tokens(request), *map(estimate, results_of(request))])
            limit = int(self.account.setting(occasion.place, "tokens"))
            if tokens > limit:
                world.faults.append(f"{occasion.kind} took {tokens} tokens of {limit}")
        tally.update({f"prompts, {occasion.kind}": 1, "remembered words": len(canaries(text))})
        tally.update(f"prompts with {part}" for part in ("[Summary", "[Known", "[Earlier") if part in text)
        self._count_notes(text)
        await world.wait("reply")
        if request.steps:
            tally[f"words found by {request.steps[-1].calls[0].name}"] += len(canaries(request.steps[-1].results[0]))
            await world.wait("look-up")
        if request.tools and not request.must_answer and world.dice.random() < 0.6:
            links = [world.rig.platform.link(known.place, known.said.id) for known in self.account.known]
            return forgetting.random_calls(world.dice, forgetting.NAMES.values(), links)
        return self._answer(text)

    def _answer(self, prompt):
        dice, shown, numbers = self.world.dice, canaries(prompt), re.findall(r"(?m)^\[\d+\]", prompt)
        words = dice.sample(shown, min(len(shown), dice.choice([0, 1, 2, 4, 8])))
        if self.world.occasion.kind == "digest":
            words.append(self.account.new_digest(self.world.occasion.place, self.world.rig.now))
        self.cited = bool(numbers) and dice.random() < 0.7
        return " ".join(["So", *words, *([dice.choice(numbers)] if self.cited else [])])

    async def derive(self, request):
        self.on_their_way.discard(asyncio.current_task())
        takes_notes = request.messages[0].content.startswith("You take notes")
        await (self._check_notes if takes_notes else self._check_job)(text_of(request))
        if self.failing and self.world.dice.random() < 0.5:
            tally["failed background calls"] += 1
            raise ModelError("the provider is down")
        if takes_notes:
            return self._notes(request.messages[-1].content)
        return "I cannot." if self.failing and request.json_schema else forgetting.derived(request)

    async def _check_job(self, text):
        world, words = self.world, canaries(text)
        if erased := [word for word in words if not self.account.is_held(word)]:
            world.faults.append(f"background work was shown {erased}, which were erased")
        elif words and not set.intersection(*map(self.account.holders, words)):
            world.faults.append(f"background work mixed sessions: {words}")
        world.report("background work", self.account.expired_digests(text))
        tally["background prompts"] += 1
        await world.wait("job")

    async def _check_notes(self, text):
        world, occasion = self.world, self.world.occasion
        stage = "fold" if re.search(r"(?m)^#", text) else "chunk"  # only a fold names channels
        faults = occasion.faults(text, begun=True)
        if await world.held_up():  # the account may have been behind the core
            faults = {word: cause for word, cause in occasion.faults(text, begun=True).items() if word in faults}
        world.report(f"a {stage} of a {occasion.kind}", faults)
        tally[f"{stage}s"] += 1
        self._count_notes(text)
        await world.wait(stage)

    def _notes(self, material):
        """Some cite their lines and some do not, since those are shared in different ways."""
        dice, lines = self.world.dice, re.findall(r"(?m)^(\d+)\. (.*)", material)
        if dice.random() < 0.05:
            return NOTHING
        cites, notes = dice.random() < 0.6, []
        for number, line in dice.sample(lines, min(len(lines), 3)):
            self.world.occasion.notes.add(mark := f"nt{next(self.world.numbers)}y")
            notes.append(" ".join([mark, *canaries(line), *[f"[{number}]"] * cites]))
        tally["notes that cite" if cites else "notes that cite nothing"] += 1
        return "\n".join(notes)

    def _count_notes(self, text):
        if set(_NOTE_MARK.findall(text)) - self.world.occasion.notes:
            tally["prompts with stored notes"] += 1
