"""Kills real processes while they learn. BACKSCROLL_TEST_KILLS sets how often."""

import asyncio
import shutil
from random import Random

import pytest

from tests.crash.test_kills import KILLS, SEED, check_integrity
from tests.fakes.driver import DAY

HELD = "SELECT session, external_id, speaker, text, position, chunk FROM messages ORDER BY session, position"


@pytest.mark.slow
async def test_learning_that_is_killed_ends_with_the_same_messages_as_an_unbroken_run(chat):
    random, platform, size = Random(SEED), chat.platform, 700 * KILLS
    for number in range(size):
        channel = (chat.general, chat.random)[number % 2]
        root = platform.past(channel, chat.mina, f"Line {number}", 90 * DAY - 60 * number)
        if number % 700 == 1:
            (thread := platform.thread(root)).archived = random.random() < 0.5
            for reply in range(30):
                platform.past(thread, chat.joon, f"Reply {reply} to {number}", 90 * DAY - 60 * number - reply - 1)
    total = size + 30 * KILLS

    def held():
        return chat.bot.query("SELECT count(*) FROM log")[0][0]

    async def run(kills):
        await chat.start()
        await chat.until(lambda: platform.commands_ready, "/memory to be registered")
        platform.command(chat.general, chat.ada, "learn", {"scope": "server", "confirm": True})
        cut_short = 0
        for kill in range(kills):
            goal = (kill + random.random() / 2) * total / (kills + 1)
            await chat.until(lambda goal=goal: held() > goal, "more of the past")
            await asyncio.sleep(random.uniform(0, 0.01))
            await chat.bot.kill()
            cut_short += len(check_integrity(chat)) < total
            await chat.start()
        await chat.until(lambda: held() and not chat.bot.query("SELECT 1 FROM backfills"), "the end", 120)
        found = chat.bot.query(HELD)
        await chat.bot.stop()
        shutil.rmtree(chat.bot.data)
        chat.bot.data.mkdir()
        return found, cut_short

    (unbroken, _), (broken, cut_short) = await run(0), await run(KILLS)
    print({"kills": KILLS, "cut short": cut_short, "messages": len(broken)})
    assert (
        len(unbroken) == total
        and broken == unbroken
        and cut_short
        and not (chat.model.replies or chat.model.background)
    )
