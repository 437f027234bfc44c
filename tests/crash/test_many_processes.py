"""Three real processes on one PostgreSQL: Slack sends any event to any of them, and each has a Discord shard."""

import asyncio
import copy
from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from bot.turn.digests import POLL_SECONDS
from tests.crash.traffic import Traffic
from tests.fakes.driver import canary, chatter, fact
from tests.fakes.fake_openai import Script
from tests.fakes.world import shown

PROCESSES = 3


class Fleet:
    def __init__(self, chat, url):
        self.chat, self.sharded = chat, chat.platform.name == "discord"
        chat.bot.environment["BACKSCROLL_DATABASE"] = url
        self.bots = [copy.copy(chat.bot) for _ in range(PROCESSES)]
        self.channels = [self._channel(number % PROCESSES, f"room-{number}") for number in range(2 * PROCESSES)]

    def _channel(self, shard, name):
        platform = self.chat.platform
        return platform.channel(name, server=platform.guild_on_shard(shard, PROCESSES) if self.sharded else None)

    async def start(self, *numbers, **defaults):
        """All at once, so that they also race to make the schema."""
        chat, numbers = self.chat, numbers or range(PROCESSES)
        chat.bot.environment |= {f"BACKSCROLL_DEFAULT_{name.upper()}": str(value) for name, value in defaults.items()}
        expected = chat.platform.connections + len(numbers)
        for number in numbers:
            bot, shards = self.bots[number], {"BACKSCROLL_DISCORD_SHARDS": f"{number}/{PROCESSES}"}
            bot.environment = chat.bot.environment | (shards if self.sharded else {})
            bot.process = await bot.spawn("run")
        await chat.until(lambda: chat.platform.connections >= expected, "every process to connect", 120)


@pytest.fixture
async def fleet(chat, postgres_url):
    yield (fleet := Fleet(chat, postgres_url))
    for bot in fleet.bots:
        await bot.kill()


@pytest.mark.slow
async def test_no_message_is_lost_doubled_or_reordered_by_a_kill_and_a_database_restart(chat, fleet, postgres):
    places = [chat.session(channel) for channel in fleet.channels]
    traffic = Traffic(chat, places, Random(1))
    await fleet.start(tokens=400)

    async def replies(more):
        wanted = len(traffic.replies()) + more
        await chat.until(lambda: len(traffic.replies()) >= wanted, "more replies", 120)

    async with traffic.flowing(0.2):
        await replies(10)
        await fleet.bots[1].kill()
        died = len(traffic.sent)
        await asyncio.sleep(0.05)
        traffic.note_death()
        if fleet.sharded:  # no other process may take its shard, and Discord keeps nothing for a new session
            await fleet.start(1)
        back = len(traffic.sent)
        await replies(10)
        await asyncio.to_thread(postgres.stop, crash=True)
        await asyncio.sleep(2)
        await asyncio.to_thread(postgres.start)
        await replies(20)
    unheard = [sent for sent in traffic.sent[max(died - 6, 0) : back] if fleet.sharded and sent.place in places[1::3]]
    # They are read back, and newer requests wait only 4 s for that, which the crash of the database can outlast.
    traffic.stranded |= {sent.id for sent in unheard}
    figures = await traffic.verdict()
    print(figures)
    answered = {request for request, _ in traffic.replies()}
    assert [sent.id for sent in traffic.sent if sent.id not in answered and sent not in unheard] == []
    assert figures["notices"] == 0
    for bot in fleet.bots:
        if bot.process:
            await bot.stop()


@pytest.mark.only("slack")
async def test_a_message_that_waits_for_the_database_survives_the_death_of_its_process(chat, fleet, postgres):
    traffic = Traffic(chat, [place := chat.session()], Random(1))
    await fleet.start(0)
    await asyncio.to_thread(postgres.stop)
    traffic.send(place)
    await chat.until(lambda: len(chat.platform.refused) >= 2, "Slack to miss its acknowledgements")
    await fleet.bots[0].kill()
    await asyncio.to_thread(postgres.start)
    await fleet.start(1)
    assert (await traffic.verdict())["stored"] == 1


@pytest.mark.only("slack")
@pytest.mark.slow
async def test_settings_and_wipes_hold_in_all_processes_and_each_job_runs_once(chat, fleet):
    place = chat.session()
    await fleet.start(reach="server")
    word = await chat.tell(place)
    for _ in range(PROCESSES + 1):  # each process gets to fill its caches
        assert word in await chat.recalls(chat.session())
    await chat.command(chat.general, "wipe", scope="server", confirm=True)
    await chat.command(chat.general, "set", setting="persona", value=(persona := canary()))
    for _ in range(2 * PROCESSES):
        assert await chat.recalls(chat.session()) == {persona}

    await chat.command(chat.general, "strategy", value="summary-buffer")
    await chat.command(chat.general, "tokens", value=200)
    places = [chat.session() for _ in range(PROCESSES + 1)]
    await asyncio.gather(*(talk(chat, place) for place in places))
    await chat.until(lambda: len(chat.model.background) >= len(places), "summaries")
    await chat.settle()
    prompts = [call.prompt for call in chat.model.background]
    assert len(prompts) == len(set(prompts))


async def talk(chat, place):
    """Enough to need a summary. Returns the canary of its first message."""
    await chat.ask(place, fact(word := canary()))
    for number in range(6):
        await chat.ask(place, f"{chatter(number)} {canary()}")
    return word


@pytest.mark.only("slack")
@pytest.mark.slow
async def test_a_dead_processs_turn_and_job_are_taken_over(chat, fleet):
    place, never = chat.session(), asyncio.Event()
    chat.model.background_script = Script(gate=never)
    await fleet.start(0, strategy="summary-buffer", tokens=200)
    word = await talk(chat, place)
    await chat.until(lambda: chat.model.background, "a summary to begin")
    chat.model.background_script = Script()
    chat.model.scripts.append(Script(gate=never))
    request = chat.say(place, fact(canary()))
    await chat.until(lambda: chat.calls(request), "a turn to begin")
    await fleet.start(1, 2)
    assert (len(chat.calls(request)), len(chat.model.background)) == (1, 1)  # nobody takes a living process's work
    await fleet.bots[0].kill()
    await chat.reply(request)
    await chat.until(lambda: chat.model.background[1:], "the job's lease to run out", 60)
    await chat.ask_until(place, lambda prompt: "They talked." in prompt and word in prompt)
    assert len(chat.calls(request)) >= 2 and sum(chat.calls(request)[1].mark in post.text for post in chat.posts) == 1


@pytest.mark.slow
async def test_learning_a_catch_up_and_a_digest_are_each_done_once(chat, fleet):
    place, words = fleet.channels[1], [canary() for _ in range(400)]
    for number, word in enumerate(words):
        chat.platform.past(place, chat.ada, f"{chatter(number)} {word}", 7200 - number)
    await fleet.start()
    await chat.command(place, "learn", confirm=True)
    for _ in range(100):
        if f"{len(words)} messages" in (await chat.command(place, "show")).text:
            break
    else:
        pytest.fail("the past was not read")

    due = datetime.now(UTC) + timedelta(seconds=75)
    await chat.command(place, "set", setting="digest", value=f"daily {due:%H:%M}")
    for _ in range(PROCESSES):  # at once, so that on Slack each process gets one
        chat.platform.command(place, chat.mina, "catch-up", {"text": "1d"})

    def digests():
        return [post for post in chat.posts if "Digest" in shown([post])]

    await chat.until(digests, "the digest", 120)
    await asyncio.sleep(POLL_SECONDS + 2)  # every process has looked at the clock since
    read = Counter(word for call in chat.model.background for word in words if word in call.prompt)
    assert len(digests()) == 1 and read == Counter(words)
    assert sum(f"{len(words)} messages in" in shown([post]) for post in chat.platform.posts) == PROCESSES
