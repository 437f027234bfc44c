"""One Backscroll run: URL STRATEGY MESSAGES TURNS. Prints its figures as JSON.

After each turn its background work is done and timed apart, and the bare SDK sends the very same prompt.
"""

import asyncio
import json
import sys
import time
from typing import Any

from openai import AsyncOpenAI

from benchmarks.stack import protocol
from benchmarks.stack.bot_rig import MINA, Desk, open_desk
from benchmarks.stack.model_server import FLOOR
from benchmarks.stack.protocol import WARM_UP, Stopwatch, ask_server, exchange
from bot.background.worker import STEPS, drain
from bot.domain.messages import Entry, Said
from bot.domain.places import Place
from bot.import_export import seed
from bot.turn.generate import BOT

PLACE = Place("terminal:benchmark:chat")


async def fill(desk: Desk, stored: int) -> None:
    began = time.time() - 20 * stored
    for first in range(0, stored // 2, 500):
        entries = [
            Entry(PLACE, Said(f"{number}.{side}", (MINA, BOT)[side], text, began + 40 * number + side))
            for number in range(first, min(first + 500, stored // 2))
            for side, text in enumerate(exchange(number))
        ]
        await seed(desk.app.core, entries)


async def last_prompt(desk: Desk) -> Any:
    trace = await desk.app.core.store.reply_sources.last([PLACE.session])
    assert trace and trace.prompt
    return json.loads(trace.prompt)["messages"]


async def measure(url: str, strategy: str, stored: int, turns: int) -> dict[str, float]:
    async with open_desk(url, strategy) as desk, AsyncOpenAI(base_url=url, api_key=FLOOR) as bare:
        core = desk.app.core
        await fill(desk, stored)
        for number in range(WARM_UP + turns):
            if number in (0, WARM_UP):
                turn, background, floor, waited = Stopwatch(), Stopwatch(), Stopwatch(), 0
                ask_server(url, "reset")
            asked, calls = exchange(stored + number)[0], ask_server(url, "count")
            with turn.lap():
                await desk.ask(PLACE, asked)
                await desk.app.idle()
            waited += ask_server(url, "count") - calls
            due = [kind for kind in STEPS if await core.store.jobs.pending(PLACE.server, [kind])]
            with background.lap():
                await drain(core, PLACE.server, due)
            messages = await last_prompt(desk)
            with floor.lap():
                await bare.chat.completions.create(model=protocol.REPLY_MODEL, messages=messages)
    figures = turn.figures() | background.figures("background_") | floor.figures("floor_")
    return figures | {"waited_calls": waited / turns, "megabytes": protocol.peak_megabytes()}


if __name__ == "__main__":
    url, strategy, stored, turns = sys.argv[1:]
    print(json.dumps(asyncio.run(measure(url, strategy, int(stored), int(turns)))))
