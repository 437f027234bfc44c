"""Times replies just after a restart, while their sources are still to be confirmed with the platform.

    python -m benchmarks.restart [--platform discord|slack] [--messages 100000] [--embeddings local|off]

It learns the past of `benchmarks.learning`, asks 20 questions, restarts the bot and asks 20 more. The stand-ins take
100 ms for each request and enforce their rate limits, and the model answers at once.
"""

import asyncio
import re
import time
from random import Random
from statistics import median

from benchmarks.learning import WORDS, run, write_past
from tests.fakes.driver import Chat
from tests.fakes.world import Place

QUESTIONS, PAUSE = 20, 6


async def ask(chat: Chat, channels: list[Place], random: Random) -> tuple[list[float], list[int]]:
    """Returns the seconds that each reply took, and the conversations that its prompt recalled."""
    posted: asyncio.Queue[float] = asyncio.Queue()
    chat.platform.watchers[:] = [lambda post: posted.put_nowait(time.monotonic()) if "ack" in post.text else None]
    seconds, recalled = [], []
    for channel in channels[:QUESTIONS]:
        began = time.monotonic()
        chat.say(channel, f"What about {' and '.join(random.sample(WORDS, 3))}?")
        seconds.append(await asyncio.wait_for(posted.get(), 120) - began)
        recalled.append(len(re.findall(r"(?m)^\[\d+\]", chat.model.replies[-1].prompt)))
        await asyncio.sleep(PAUSE)
    return seconds, recalled


async def measure(chat: Chat, messages: int) -> None:
    platform, channels = chat.platform, write_past(chat, messages)
    await chat.start(strategy="hybrid", stream="off")
    await chat.command(chat.general, "show")  # This waits until the commands are registered.
    platform.command(chat.general, chat.ada, "learn", {"scope": "server", "confirm": True})
    await chat.until(lambda: chat.bot.query("SELECT 1 FROM backfills"), "learning to begin")
    await chat.until(lambda: not chat.bot.query("SELECT 1 FROM backfills"), "learning to end", 3600)
    platform.rate_limits, platform.round_trip = True, 0.1
    await asyncio.sleep(60)  # Slack counts calls over a minute.
    usual = await ask(chat, channels, Random(1))
    await chat.bot.stop()
    before = platform.requests.copy()
    await chat.start()
    await asyncio.sleep(PAUSE)
    after = await ask(chat, channels, Random(2))
    ((left,),) = chat.bot.query("SELECT count(*) FROM sweeps")
    print(
        f"{platform.name}: {(platform.requests - before)['429']} requests turned away; {left} places still unconfirmed"
    )
    for label, (seconds, recalled) in (("before", usual), ("after", after)):
        times = f"median {1000 * median(seconds):.0f} ms, slowest {1000 * max(seconds):.0f} ms"
        print(f"  {label} the restart: {times}; {median(recalled):.0f} conversations recalled", flush=True)


if __name__ == "__main__":
    asyncio.run(run(measure, __doc__))
