"""Measures what one server's heavy work costs another server, through the real `backscroll run`.

    python -m benchmarks.fairness [--scale 1] [--only member|members|retention]

One server gets 20 catch-ups of 50,000 messages at once, from one member or from 20. Or it gets a retention that erases
80,000 messages while 20 members go on asking. Meanwhile another server asks one question after another. Discord and the
model are the tests' loopback servers, which run here. The bot's peak memory comes from /proc, so it needs
Linux, and a busy machine changes them little. It exits with 1 if a limit is missed.
"""

import argparse
import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path
from random import Random

from benchmarks.features.measure import cpu_of
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.import_export import seed
from tests.fakes.driver import DAY, Chat, canary
from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import MARK, Call, FakeOpenAI, Script
from tests.fakes.past import PastRig
from tests.fakes.world import Member, Options, shown

CALLERS, CAUGHT_UP, ERASED, STAYING = 20, 50_000, 80_000, 2_000
MOST_SECONDS, MOST_MEGABYTES = 1.0, 100
PATIENCE = 1800  # seconds for any one thing
SCENARIOS = {"member": "20 catch-ups by one member", "members": "catch-ups by 20 members", "retention": "a retention"}
BOT = Author("0", "Backscroll", is_bot=True, is_self=True)
NOTE = "Priya and Tomas agreed to move the work day to Saturday, if the compost has come by then"


def history(place: Place, count: int, oldest: float, newest: float) -> Iterator[Entry]:
    """The ages are in days. Words follow Zipf's law, and every fifth line is a reply by the bot."""
    dice, now, letters = Random(count), time.time(), "bdfgklmnprstv"
    words = ["".join(dice.choice(letters) + dice.choice("aeiou") for _ in range(2 + (n > 200))) for n in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(count):
        age, text = oldest - (oldest - newest) * number / count, " ".join(dice.choices(words, cum_weights=weights, k=8))
        is_reply, author = number % 5 == 4, Author(str(number % 50 + 1), f"Member{number % 50}")
        reply_to = f"{oldest}-{number - 1}" if is_reply else None
        yield Entry(place, Said(f"{oldest}-{number}", BOT if is_reply else author, text, now - age * DAY, 0, reply_to))


def notes(call: Call) -> str:
    """Notes use every word that they may."""
    words, lines = re.findall(r"at most (\d+) words", call.prompt), len(re.findall(r"\n\d+\. ", call.prompt))
    count = max(int(words[-1]) // len(NOTE.split()), 1) if words else 1
    return "\n".join(f"{NOTE} [{at * lines // count + 1}]" for at in range(count))


class Bench:
    def __init__(self, chat: Chat, discord: FakeDiscord) -> None:
        self.chat, self.discord = chat, discord
        self.other = discord.channel("lobby", server=discord.new_id("server"))
        self.members = [discord.member(f"Caller{number}") for number in range(CALLERS)]

    def cpu(self) -> float:
        assert self.chat.bot.process
        return cpu_of(self.chat.bot.process.pid)

    def megabytes(self, name: str) -> float:
        assert self.chat.bot.process
        status = Path(f"/proc/{self.chat.bot.process.pid}/status").read_text()
        return int(re.findall(rf"{name}:\s+(\d+)", status)[0]) * 1024 / 1e6

    async def fill(self, *spans: tuple[int, float, float]) -> None:
        place = Place(self.discord.session_id(self.chat.general))
        async with PastRig(self.chat.bot.data / "memory.db") as rig:
            for span in spans:
                entries = history(place, *span)
                while batch := list(islice(entries, 2000)):
                    await seed(rig.core, batch)

    async def ask_elsewhere(self) -> float:
        """Returns the bot's CPU seconds between a question and its reply."""
        before, message = self.cpu(), self.chat.say(self.other, f"What is {canary()}?")
        await self.chat.until(lambda: self.chat.turn(message), "the other server's reply", PATIENCE)
        return self.cpu() - before

    async def catch_ups(self, callers: list[Member]) -> str:
        for member in callers:
            self.discord.command(self.chat.general, member, "catch-up", {"text": "7d", "confirm": True})

        def answers() -> list[str]:
            posts = [shown([post]) for post in self.discord.posts if post.only_for]
            return [text for text in posts if text and "Catching up" not in text]

        await self.chat.until(lambda: len(answers()) >= len(callers), "the catch-ups", PATIENCE)
        if failed := [text for text in answers() if not MARK.search(text)]:
            sys.exit(f"a catch-up ended with {failed[0]!r}")
        return f"{len(callers)} of {re.findall('[0-9,]+ messages', answers()[-1])[0]}"

    async def retention(self, erased: int) -> str:
        chat = self.chat
        options: Options = {"setting": "retention", "value": "30d", "confirm": True}
        self.discord.command(chat.general, chat.ada, "set", options)
        await chat.until(lambda: chat.bot.query("SELECT 1 FROM settings WHERE name = 'retention'"), "the setting")
        expired = f"SELECT count(*) FROM log WHERE position < {time.time() - 30 * DAY}"
        while chat.bot.query(expired)[0][0]:
            asked = [chat.say(chat.thread(), f"What is {canary()}?", by=member) for member in self.members]
            for message in asked:
                await chat.until(lambda: chat.turn(message), "a reply on the busy server", PATIENCE)  # noqa: B023
            await asyncio.sleep(1)
        return f"{erased:,} messages"


async def measure(scenario: str, scale: float, folder: Path) -> bool:
    async with FakeDiscord() as discord, FakeOpenAI() as model:
        bench = Bench(chat := Chat(folder, discord, model), discord)
        model.background_script = Script(notes, delay=0.1)
        chat.bot.environment["BACKSCROLL_ALLOWED_SERVERS"] = f"{discord.server},{bench.other.server}"
        erased = int(ERASED * scale)
        spans = [(erased, 300, 40), (STAYING, 6, 0)] if scenario == "retention" else [(int(CAUGHT_UP * scale), 6, 0)]
        await bench.fill(*spans)
        try:
            await chat.start(listen="all")
            await chat.until(lambda: discord.commands_ready, "/memory to be registered")
            usual = [await bench.ask_elsewhere() for _ in range(10)][2:]
            resident, began, waits = bench.megabytes("VmRSS"), bench.cpu(), list[float]()
            callers = bench.members if scenario == "members" else [chat.mina] * CALLERS
            heavy = asyncio.create_task(
                bench.retention(erased) if scenario == "retention" else bench.catch_ups(callers)
            )
            while not heavy.done():
                waits.append(await bench.ask_elsewhere())
                await asyncio.sleep(0.3)
            grown, spent = bench.megabytes("VmHWM") - resident, bench.cpu() - began
        finally:
            await chat.bot.kill()
    kept = max(waits) < MOST_SECONDS and grown < MOST_MEGABYTES
    print(
        f"| {SCENARIOS[scenario]} | {heavy.result()} | {spent:.0f} | {len(waits)} | {statistics.median(usual):.2f} "
        f"| {statistics.median(waits):.2f} | {max(waits):.2f} | {grown:.0f} |{'' if kept else ' MISSED'}",
        flush=True,
    )
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="a factor for the number of messages")
    parser.add_argument("--only", choices=list(SCENARIOS))
    options, kept = parser.parse_args(), True
    os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))
    print(
        "| heavy work | size | the bot's CPU, s | replies elsewhere | CPU s during one: before | median | most "
        "| memory growth, MB |\n" + "|---" * 8 + "|"
    )
    for scenario in [options.only] if options.only else SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            kept &= asyncio.run(measure(scenario, options.scale, Path(folder)))
    sys.exit(not kept)


if __name__ == "__main__":
    main()
