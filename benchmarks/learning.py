"""Times `/memory learn` in a real `backscroll run`, against stand-ins that enforce the platforms' rate limits.

    python -m benchmarks.learning [--platform discord|slack] [--messages 100000] [--embeddings local|off]

The past is spread unevenly over 40 channels and 160 threads, by 300 members. A member keeps asking in a DM,
and the model answers at once, so that any delay shows. Slack takes about six minutes.
"""

import argparse
import asyncio
import math
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from random import Random
from statistics import median, quantiles

from benchmarks.soak import variables
from tests.fakes.driver import DAY, Chat, canary, fact
from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import FakeOpenAI
from tests.fakes.fake_slack import FakeSlack
from tests.fakes.world import Place, shown

CHANNELS, THREADS, MEMBERS = 40, 160, 300
PAGE = {"discord": 100, "slack": 999}
PAUSE, USUAL = 0.5, 40  # seconds between questions, and how many give the usual time
WORDS = [f"{a}{b}{c}" for a in "bcdfgklmnprst" for b in ("a", "e", "io", "ou", "ai") for c in ("n", "ld", "st", "mber")]


def write_past(chat: Chat, messages: int) -> list[Place]:
    random, platform = Random(1), chat.platform
    members = [platform.member(f"Member {number}") for number in range(MEMBERS)]

    def write(place: Place, count: int, age: float, span: float) -> None:
        for number in range(count):
            text = " ".join(random.choices(WORDS, k=random.randrange(4, 24)))
            platform.past(place, random.choice(members), text, age - span * (number + 1) / (count + 1))

    def sizes(places: int, total: int) -> list[int]:
        drawn = Counter(random.choices(range(places), [1 / (rank + 3) for rank in range(places)], k=total))
        return [drawn[rank] for rank in range(places)]

    channels = [chat.general, *(platform.channel(f"topic-{number}") for number in range(CHANNELS - 1))]
    for channel, count in zip(channels, sizes(CHANNELS, messages * 4 // 5), strict=True):
        write(channel, count, 730 * DAY, 729 * DAY)
    roots = random.sample([message for channel in channels for message in channel.messages], THREADS)
    threads = [platform.thread(root) for root in roots]
    for root, thread, count in zip(roots, threads, sizes(THREADS, messages // 5), strict=True):
        thread.archived = (age := time.time() - root.created) > 7 * DAY
        write(thread, count, age, DAY / 2)
    return channels + threads


async def reply_times(chat: Chat, place: Place, enough: Callable[[int], bool]) -> list[float]:
    seconds: list[float] = []
    posted: asyncio.Queue[float] = asyncio.Queue()
    chat.platform.watchers[:] = [lambda post: posted.put_nowait(time.monotonic()) if post.place is place else None]
    while not enough(len(seconds)):
        began = time.monotonic()
        chat.say(place, f"What about {WORDS[len(seconds) % len(WORDS)]}?")
        seconds.append(await asyncio.wait_for(posted.get(), 120) - began)
        await asyncio.sleep(PAUSE)
    return seconds


async def until_recalled(chat: Chat, word: str) -> float:
    began = time.monotonic()
    while word not in shown(chat.platform.posts):
        await asyncio.sleep(1)
        chat.platform.command(chat.general, chat.ada, "search", {"text": "locker code"})
        await asyncio.sleep(1)
    return time.monotonic() - began


async def measure(chat: Chat, messages: int) -> None:
    platform, name = chat.platform, chat.platform.name
    places, elsewhere = write_past(chat, messages), platform.dm(chat.ada)
    platform.past(chat.general, chat.joon, fact(word := canary()), DAY / 2)
    pages = sum(math.ceil(max(len(place.messages), 1) / PAGE[name]) for place in (*places, chat.random))
    listings = 2 * (CHANNELS + 1) if name == "discord" else 1  # of archived threads; of channels
    await chat.start(strategy="hybrid", stream="off", tokens=500)
    # Or the replies' own work would grow with the `reach server` that `learn` turns on.
    await chat.command(elsewhere, "set", setting="reach", value="channel", scope="channel")
    await reply_times(chat, elsewhere, lambda done: done == 10)  # a warm-up
    platform.rate_limits, before = True, platform.requests.copy()
    usual = await reply_times(chat, elsewhere, lambda done: done == USUAL)
    of_a_reply = {route: count / USUAL for route, count in (platform.requests - before).items()}

    before, began = platform.requests.copy(), time.monotonic()
    platform.command(chat.general, chat.ada, "learn", {"scope": "server", "confirm": True})
    recalled = asyncio.create_task(until_recalled(chat, word))
    during = await reply_times(chat, elsewhere, lambda done: done > 2 and not chat.bot.query("SELECT 1 FROM backfills"))
    seconds, made = time.monotonic() - began, platform.requests - before
    reads = {route: round(count - of_a_reply.get(route, 0) * len(during)) for route, count in made.items()}
    requests = sum(reads.values()) - reads.get("429", 0)
    ((held,),) = chat.bot.query("SELECT count(*) FROM log WHERE origin = 'fetched'")

    print(f"{name}: {held:,} messages in {seconds:.0f} s, so a million in {seconds * 1e6 / held / 60:.0f} minutes")
    print(f"  {requests:,} requests for {pages:,} pages and {listings} listings: {requests / (pages + listings):.2f}")
    print(f"  turned away: {made['429']}; by route: { ({route: count for route, count in reads.items() if count}) }")
    for label, of in (("median", median), ("p95", lambda times: quantiles(times, n=20)[-1])):
        was, now = 1000 * of(usual), 1000 * of(during)
        print(f"  {label} reply: {was:.0f} ms before, {now:.0f} ms during: {now / was:.2f} times")
    print(f"  the channel's recent past was found within {await recalled:.0f} s", flush=True)


async def run(benchmark: Callable[[Chat, int], Awaitable[None]], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--platform", choices=list(PAGE))
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--embeddings", choices=["local", "off"], default="local")
    options = parser.parse_args()
    os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))
    for stand_in in (FakeDiscord, FakeSlack):
        if options.platform in (None, stand_in.name):
            with tempfile.TemporaryDirectory() as folder:
                async with stand_in() as platform, FakeOpenAI() as model:
                    chat = Chat(Path(folder), platform, model)
                    chat.bot.environment |= variables(options.embeddings)
                    try:
                        await benchmark(chat, options.messages)
                    finally:
                        await chat.bot.kill()


if __name__ == "__main__":
    asyncio.run(run(measure, __doc__))
