"""Has Hypothesis take steps, and audits the world after each."""

import asyncio
import itertools
import os
import random
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.bot.forgetting.machine.occasion import tally
from tests.bot.forgetting.machine.world import KINDS, TALK, World

SEED = int(os.environ.get("FORGETTING_SEED", 1))
STEPS_A_RUN = 100
found = []  # The audit's faults are kept here, since Hypothesis drops one if its replay goes otherwise.
numbers = st.integers(0, 2**32)
_CONSTANTS = {
    # The messages are tiny, and notes and folds are still to be made.
    "bot.memory.catch_up.reading._CHUNK": 70,
    "bot.memory.catch_up.reading._AS_THEY_ARE": 50,
    "bot.memory.catch_up.reading._TOO_FEW": 20,
    "bot.memory.catch_up.read._FOLDED_AT_ONCE": 150,
    "bot.turn.catch_up._LARGEST_PROMPT": 0,
    "bot.turn.catch_up._LEAST_ROOM": 120,
    "bot.turn.recheck._PERMISSION_SECONDS": -1,
    # So that chunks wait for each other.
    "bot.memory.catch_up.reading._AT_ONCE": 1,
    # No other process is alive to be waited for.
    "bot.turn.recovery.LAST_POSTS": 0,
    "bot.turn.scheduler.LAST_POSTS": 0,
    "bot.turn.scheduler._OFFER": 0,
}


def machine_on(new_database, salt, kinds):
    class Forgetting(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.runner, self.world, self.patch = asyncio.Runner(), None, pytest.MonkeyPatch()

        @initialize(number=numbers)
        def begin(self, number):
            self.world = World(new_database(), random.Random(f"{salt} {number}"))
            self.patch.setattr("bot.turn.catch_up.billed_call", self.world.model.billed_call)
            self.runner.run(self.world.begin())

        @rule(kind=st.sampled_from(list(kinds)), number=numbers)
        def take_a_step(self, kind, number):
            dice = self.world.dice = random.Random(f"{self.world.dice.random()} {number}")
            steps = kinds[kind] if dice.random() < 0.9 else TALK  # or there would be little to erase
            (name,) = dice.choices(list(steps), list(steps.values()))
            step = self.world.agenda.pop(0) if self.world.agenda else partial(getattr(self.world, name))
            note(step.func.__name__)
            self.runner.run(step())
            tally["steps"] += 1

        @invariant()
        def nothing_erased_or_forbidden_was_shown(self):
            try:
                self.runner.run(self.world.audit())
            except AssertionError as fault:
                found.append(str(fault))
                raise

        def teardown(self):
            self.patch.undo()
            with self.runner:
                if self.world:
                    self.runner.run(self.world.rig.__aexit__())

    return Forgetting


def _run(new_database, steps, kinds, paths):
    chosen = settings(
        max_examples=10**9, stateful_step_count=STEPS_A_RUN, deadline=None, database=None,
        phases=[Phase.generate], suppress_health_check=list(HealthCheck), report_multiple_bugs=False,
    )  # fmt: skip
    tally.clear()
    found.clear()
    for salt in itertools.count(SEED * 100_000):
        machine = seed(salt)(machine_on(new_database, salt, kinds))
        run_state_machine_as_test(machine, settings=settings(chosen, max_examples=max(2, min(steps // 600, 20))))
        print(dict(sorted(tally.items())), flush=True)
        # Any change to the bot throws the dice anew, so a rare path gets some more steps to come up in.
        if tally["steps"] >= steps * (1 if all(tally[path] for path in paths) else 12):
            break


def run(new_database, steps, kinds=KINDS, paths=()):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _CONSTANTS.items():
            patch.setattr(name, value)
        _run(new_database, steps, kinds, paths)
