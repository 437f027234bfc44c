"""Kills real processes under traffic. BACKSCROLL_TEST_KILLS sets the kills of each test; `-rP` shows figures.

BACKSCROLL_TEST_STOPS and BACKSCROLL_TEST_BURST set the clean stops, and the messages in a Slack burst.
"""

import asyncio
import os
import shutil
import signal
from contextlib import closing, suppress
from random import Random

import pytest
import sqlcipher3

from tests.crash.traffic import Traffic
from tests.fakes.driver import TIMEOUT, chatter
from tests.fakes.fake_openai import Script

KILLS = int(os.environ.get("BACKSCROLL_TEST_KILLS", 3))
STOPS, BURST = int(os.environ.get("BACKSCROLL_TEST_STOPS", 1)), int(os.environ.get("BACKSCROLL_TEST_BURST", 400))
SEED = os.environ.get("BACKSCROLL_TEST_SEED", "1")
HALF_WRITTEN = """
    SELECT id FROM messages WHERE text IS NULL OR speaker IS NULL OR id NOT IN (SELECT rowid FROM terms)
    UNION ALL SELECT 0 FROM turns t
        WHERE NOT EXISTS (SELECT 1 FROM log WHERE session = t.session AND external_id = t.external_id)
    UNION ALL SELECT id FROM log WHERE text_slot IN (SELECT slot FROM free_slots)"""


def check_integrity(chat):
    """On a copy, so that the bot itself still has to recover its log. Returns the ids that are stored."""
    shutil.rmtree(copy := chat.bot.folder / "checked", ignore_errors=True)
    shutil.copytree(chat.bot.data, copy)
    with closing(sqlcipher3.connect(copy / "memory.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute(HALF_WRITTEN).fetchall() == []
        return {row[0] for row in connection.execute("SELECT external_id FROM log")}


async def kill_at_a_post(chat, number):
    """The post or edit is up, and the bot never hears so."""
    left = iter(range(number, -1, -1))

    def watch(_):
        if next(left, None) == 0:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)

    process = chat.bot.process
    chat.platform.watchers.append(watch)
    await asyncio.wait_for(process.wait(), 2 * TIMEOUT)
    chat.platform.watchers.remove(watch)


@pytest.mark.parametrize("stream", ["on", "off"])
@pytest.mark.slow
async def test_every_stored_message_gets_one_reply_in_order_through_kills(chat, stream):
    random = Random(f"{SEED} {chat.platform.name} {stream}")
    places = [chat.session(), chat.session(chat.random), chat.thread(), chat.platform.dm(chat.mina)]
    traffic = Traffic(chat, places, random)
    for kill in range(KILLS):
        await chat.start(stream=stream, tokens=400)
        async with traffic.flowing(0.15):
            if kill % 3 == 0:
                await kill_at_a_post(chat, random.randrange(5))
            else:
                await asyncio.sleep(random.uniform(0, 2))
            await chat.bot.kill()
        await asyncio.sleep(0.05)  # for the fake to see that its socket is gone
        traffic.note_death()
        check_integrity(chat)
    await chat.start()
    print({"kills": KILLS, **await traffic.verdict()})
    await chat.bot.stop()
    check_integrity(chat)


@pytest.mark.only("slack")
@pytest.mark.slow
async def test_no_acknowledged_message_is_lost_when_a_burst_is_cut_short(chat):
    random, slack, sent, cut_short = Random(SEED), chat.platform, set(), 0
    endings = random.sample([chat.bot.kill] * KILLS + [chat.bot.stop] * STOPS, KILLS + STOPS)
    for end in endings:
        await chat.start(strategy="window", listen="all", stream="off")
        await chat.until(slack.is_drained, "the last burst's retries")
        heard = len(slack.acknowledged)
        for number in range(BURST):
            place = random.choice([chat.general, chat.general, chat.random])
            sent.add(chat.say(place, chatter(number), mention="bot" if number % 100 == 50 else None).id)
        goal = heard + random.randrange(1, BURST // 2)
        await chat.until(lambda goal=goal: len(slack.acknowledged) >= goal, "part of the burst to be acknowledged")
        await end()
        await chat.until(lambda: not slack.open_sockets, "the last acknowledgements")
        stored = check_integrity(chat)  # before Slack's retries can make up for anything
        assert slack.acknowledged_messages() <= stored
        cut_short += not sent <= stored
    await chat.start()
    await chat.until(slack.is_drained, "the retries", 4 * TIMEOUT)
    await chat.bot.stop()
    stored, acknowledged = check_integrity(chat), slack.acknowledged_messages()
    print({"kills": KILLS, "stops": STOPS, "cut short": cut_short, "sent": len(sent), "stored": len(stored & sent)})
    assert cut_short and acknowledged <= sent <= stored


async def test_a_clean_stop_stores_all_of_a_burst_that_has_arrived(chat):
    await chat.start(strategy="window", listen="all")
    await chat.tell(chat.random)
    sent = {chat.say(chat.general, chatter(number), mention=None).id for number in range(BURST)}
    await chat.tell(chat.random)  # it comes after them, and waits for none
    await chat.bot.stop()
    assert sent <= check_integrity(chat)


async def test_sigterm_finishes_the_turn_under_way_and_hands_back_those_behind_it(chat):
    traffic = Traffic(chat, [place := chat.session()], Random(SEED))
    await chat.start()
    chat.model.scripts.append(Script("Worth waiting for.", gate=(gate := asyncio.Event())))
    for _ in range(3):
        traffic.send(place)
    await chat.until(lambda: chat.model.replies and chat.bot.stores(traffic.sent[-1].text[-12:-1]), "a turn to begin")
    await chat.settle()
    stopping = asyncio.create_task(chat.bot.stop())
    await chat.until(lambda: "Stopping" in chat.bot.log.read_text(), "the signal to arrive")
    await chat.settle()
    gate.set()
    await stopping
    assert [post.text for post in chat.posts] == ["Worth waiting for. ack1z"]
    await chat.start()
    figures = await traffic.verdict()
    assert (figures["stored"], figures["model calls"]) == (3, 3)


@pytest.mark.only("slack")
@pytest.mark.slow
async def test_a_draft_that_outlasts_sigterm_is_finished_in_place_by_the_next_process(chat):
    traffic = Traffic(chat, [place := chat.session()], Random(SEED))
    await chat.start()
    chat.model.scripts.append(Script(["Slowly ", "does ", "it "] * 100, pace=0.5))
    traffic.send(place)
    (draft,) = await chat.until(lambda: chat.posts, "a draft")
    await chat.restart()
    assert (await traffic.verdict())["notices"] == 0
    assert chat.posts[0] is draft
