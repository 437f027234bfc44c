"""Many sessions at once against a slow model: URL CONTENDER SESSIONS PAUSE. Prints seconds per turn as JSON.

With a pause of 0, all sessions start in the same instant and each asks again as soon as it is answered. Otherwise
they start spread over the pause, and each waits that long between an answer and its next message.
"""

import asyncio
import json
import resource
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

from openai import AsyncOpenAI, DefaultAioHttpClient

from benchmarks.stack import protocol
from benchmarks.stack.bot_rig import open_desk
from benchmarks.stack.protocol import exchange, percentile
from bot.domain.places import Place

ROUNDS = 5


async def talk(ask: Callable[[int, str], Awaitable[object]], sessions: int, pause: float) -> dict[str, float]:
    waits: list[float] = []

    async def session(number: int, began: float) -> None:
        for turn in range(ROUNDS):
            await asyncio.sleep(began - time.perf_counter())  # time spent waiting for the event loop counts
            await ask(number, exchange(number * ROUNDS + turn)[0])
            waits.append((ended := time.perf_counter()) - began)
            began = ended + pause

    await ask(sessions, "Warm up")
    start = time.perf_counter()
    await asyncio.gather(*(session(number, start + pause * number / sessions) for number in range(sessions)))
    return {"p50": percentile(waits, 0.5), "p99": percentile(waits, 0.99)}


async def measure(url: str, contender: str, sessions: int, pause: float) -> dict[str, float]:
    if contender != "bare":
        async with open_desk(url, contender) as desk:
            desk.app.start()
            return await talk(lambda n, text: desk.ask(Place(f"terminal:s{n % 100}:{n}"), text), sessions, pause)
    histories: dict[int, list[Any]] = {}
    transport = DefaultAioHttpClient()  # the default one times out while connecting, with this many calls at once
    async with AsyncOpenAI(base_url=url, api_key="none", http_client=transport) as client:

        async def ask(number: int, text: str) -> None:
            (history := histories.setdefault(number, [])).append({"role": "user", "content": text})
            answer = await client.chat.completions.create(model=protocol.REPLY_MODEL, messages=history)
            history.append({"role": "assistant", "content": answer.choices[0].message.content})

        return await talk(ask, sessions, pause)


if __name__ == "__main__":
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_000), most))
    print(json.dumps(asyncio.run(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4])))))
