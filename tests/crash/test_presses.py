"""Kills the bot between a press and its post. BACKSCROLL_TEST_PRESSES sets the kills of each test."""

import asyncio
import copy
import os
import signal
from contextlib import suppress
from random import Random

import pytest

from bot.desk.outbox import POLL_SECONDS, SETTLING_SECONDS
from tests.fakes.driver import DAY, QUESTION, TIMEOUT, canary, fact
from tests.fakes.fake_openai import Script
from tests.fakes.world import button

PRESSES = int(os.environ.get("BACKSCROLL_TEST_PRESSES", 1))
SEED = os.environ.get("BACKSCROLL_TEST_SEED", "1")


@pytest.fixture
async def bots(chat, database_target):
    """PostgreSQL has two processes. Discord sends a server's events to only one, so there they take turns."""
    shared = str(database_target).startswith("postgres")
    if shared:
        chat.bot.environment["BACKSCROLL_DATABASE"] = database_target
    chat.bot.environment |= {"BACKSCROLL_DEFAULT_LISTEN": "all", "BACKSCROLL_DEFAULT_REACH": "server"}
    yield (bots := [copy.copy(chat.bot) for _ in range(2 if shared and chat.platform.name == "slack" else 1)])
    for bot in bots:
        await bot.kill()


async def start(chat, bots):
    wanted = chat.platform.connections + len(bots)
    for bot in bots:
        await bot.kill()
        bot.process = await bot.spawn("run")
    await chat.until(lambda: chat.platform.connections >= wanted, "every process to connect", 4 * TIMEOUT)
    await chat.settle()


@pytest.mark.parametrize("name", ["help", "post"])
@pytest.mark.slow
async def test_a_kill_between_a_press_and_its_post_gives_one_post(chat, bots, name):
    platform, random, word = chat.platform, Random(f"{SEED} {name}"), canary()
    desk, rounds = platform.channel("desk", readers=[chat.ada]), []
    platform.past(chat.general, chat.ada, fact(word), DAY)
    await start(chat, bots)
    await chat.knowledge(chat.general, "answer", question=QUESTION, text=fact(word))
    settings = {"hand-off": f"<@{chat.joon.id}>", "staff-channel": f"<#{desk.id}>"}
    for setting, value in {**settings, "auto-answer": "on" if name == "help" else "review"}.items():
        await chat.command(chat.general, "set", setting=setting, value=value)

    def is_wanted(post):
        return chat.joon.id in post.pings if name == "help" else post.place.channel is not desk and word in post.text

    def kill(victims):
        for bot in victims:
            with suppress(ProcessLookupError):
                os.kill(bot.process.pid, signal.SIGKILL)

    for number in range(PRESSES):
        asker, before = platform.member(f"Asker {number}"), len(platform.posts)
        chat.model.scripts.append(Script(lambda call: f"It is {word} [1]."))
        chat.say(platform.channel(f"room-{number}"), QUESTION, by=asker, mention=None)
        offered = await chat.until(lambda: [p for p in platform.posts[before:] if button(p, name)], "a button")  # noqa: B023
        await chat.settle()
        pressed, presser = offered[0], asker if name == "help" else chat.ada

        def wanted(since=len(platform.posts)):  # noqa: B008
            return [post for post in platform.posts[since:] if not post.only_for and is_wanted(post)]

        rounds.append(wanted)
        victims = bots if number % 3 == 0 else [random.choice(bots)]
        if number % 3 == 0:  # The post is up, and the bot never hears so.
            platform.watchers.append(watch := lambda post: is_wanted(post) and kill(bots))
            platform.press(pressed, presser, name)
            await chat.until(wanted, "the post")
            platform.watchers.remove(watch)
        else:
            platform.press(pressed, presser, name)
            await asyncio.sleep(random.uniform(0, 0.3) * random.random())
            kill(victims)
        if platform.name == "discord":
            platform.forget_nonces()
        await start(chat, victims)
        if button(pressed, name):  # The press itself may have been lost, and then its member presses again.
            await chat.press(pressed, name, by=presser)
        await chat.until(wanted, "the post")
    await asyncio.sleep(POLL_SECONDS + SETTLING_SECONDS if PRESSES > 1 else 0)
    await chat.settle()
    assert [len(wanted()) for wanted in rounds] == list(range(PRESSES, 0, -1))
