"""Measures the CPU of a turn through the real `backscroll run`, background work included.

    python -m benchmarks.turns [X.history.jsonl ...] [--against CHECKOUT|EXECUTABLE] [--channels 5 500] [--after-start]

Each bot gets the same 10,000 messages, spread over so many channels, and embeds them. It is started again, and then
answers 400 questions, in one channel after another, under `tokens` 2,000 and `reach server`. All bots run at once and
take turns, so that a machine's drift falls on them alike. The platform and the model are the tests' loopback servers,
which run here, and the model streams about 50 words at once. It needs Linux for each process's CPU time.
Without history files the text is that of `benchmarks.recall_speed`. With them, the questions are their members' own.

The clock starts once the bots are idle. With `--after-start` it runs from the connection to the last reply, and the
history is on the platform, so reading the gap, the sweep and confirming all count. Those are paced by time, so each
bot then runs alone.
"""

import argparse
import asyncio
import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from zlib import crc32

import numpy as np
import sqlcipher3

from benchmarks import recall_speed
from benchmarks.features.measure import cpu_of
from benchmarks.peers.trial import read_lines
from benchmarks.soak import variables
from tests.fakes.driver import Chat
from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import FakeOpenAI, Script
from tests.fakes.fake_slack import FakeSlack
from tests.fakes.world import Message

ASKERS, SITTING, REPLY_WORDS = 20, 20, 50
HERE = Path(__file__).parent.parent


class SameIds(FakeDiscord):
    """Its server and channels have the same ids in every run, so that a database can be used again."""

    def __init__(self) -> None:
        self._lasting = count(2**60, 16)
        super().__init__()

    def new_id(self, kind: str) -> str:
        return super().new_id(kind) if kind == "message" else str(next(self._lasting))


@dataclass
class Texts:
    history: list[tuple[str, str]]  # Each is an author and a text.
    questions: list[str]

    def reply(self, turn: int) -> str:
        words = (word for _, text in self.history[turn * 7 % len(self.history) :] for word in text.split())
        return " ".join(islice(filter(str.isalpha, words), REPLY_WORDS)) + " [1]."


def texts_of(files: list[Path], messages: int, turns: int) -> Texts:
    if not files:
        source, names = recall_speed.texts(np.random.default_rng(0)), recall_speed.NAMES
        history = [(names[len(text) % len(names)], text) for text in islice(source, messages)]
        return Texts(history, [recall_speed.question(source, number) for number in range(turns)])
    lines = [(line["author"], line["text"]) for file in files for line in read_lines(file) if line["text"].strip()]
    asking = list(dict.fromkeys(text for _, text in lines if text.endswith("?") and 30 < len(text) < 500))
    questions = asking[:: max(len(asking) // turns, 1)][:turns]
    history = [line for line in lines if line[1] not in questions][:messages]
    if len(questions) < turns or len(history) < messages:
        sys.exit(f"these files hold only {len(questions):,} questions and {len(history):,} other messages")
    return Texts(history, questions)


class Runner:
    """One bot, with stand-ins of its own."""

    def __init__(self, chat: Chat, program: Path, channels: int, texts: Texts) -> None:
        self.chat, self.program, self.texts, platform = chat, program, texts, chat.platform
        more = (platform.channel(f"topic-{number}") for number in range(channels - 2))
        self.channels = [chat.general, chat.random, *more][:channels]
        self.askers = [platform.member(f"Asker{number}") for number in range(ASKERS)]
        self.posted: asyncio.Queue[Message] = asyncio.Queue()
        platform.watchers.append(self.posted.put_nowait)
        if program.is_dir():
            chat.bot.environment["PYTHONPATH"] = str(program)
        else:
            chat.bot.executable = str(program)

    def cpu(self) -> float:
        assert self.chat.bot.process
        return cpu_of(self.chat.bot.process.pid)

    def check_jobs(self) -> None:
        """Work that fails costs little, and must not pass for quick work."""
        if failed := self.chat.bot.query("SELECT error FROM jobs WHERE failures > 0"):
            sys.exit(f"background work failed in {self.program}: {failed[0][0]}")

    async def rest(self) -> None:
        """Waits until no job is due and the process is all but idle."""
        before = -1.0
        while self.cpu() - before > 0.03 or self.chat.bot.query(f"SELECT 1 FROM jobs WHERE due < {time.time()}"):
            self.check_jobs()
            before = self.cpu()
            await asyncio.sleep(1)

    async def fill(self, kept: Path) -> None:
        """Has the bot itself import and embed the history, unless an earlier run has left its database."""
        chat, total = self.chat, len(self.texts.history)
        if kept.exists():
            shutil.copytree(kept, chat.bot.data, dirs_exist_ok=True)
            return
        with (file := chat.bot.folder / "history.jsonl").open("w") as out:
            for number, (author, text) in enumerate(self.texts.history):
                sitting = number // SITTING
                when = time.time() - (total // SITTING + 1 - sitting) * 5400 + number % SITTING * 30
                line = {"id": f"m{number}", "author": author, "text": text}
                line["time"] = datetime.fromtimestamp(when, UTC).isoformat()
                line["session"] = chat.platform.session_id(self.channels[sitting % len(self.channels)])
                print(json.dumps(line), file=out)
        if await (await chat.bot.spawn("import", str(file))).wait():
            sys.exit(chat.report())
        await chat.start(strategy="hybrid")
        while chat.bot.environment["BACKSCROLL_EMBEDDINGS"] != "off":
            await asyncio.sleep(3)
            await self.rest()
            if chat.bot.query("SELECT 1 FROM vectors LIMIT 1") and not chat.bot.query(
                "SELECT 1 FROM jobs WHERE kind = 'vectors'"
            ):
                break
        await chat.bot.stop()
        shutil.copytree(chat.bot.data, kept)

    def put_on_platform(self) -> None:
        """Makes the history what `learn` would have left a minute ago. Only the ids of messages are confirmed."""
        chat, now = self.chat, time.time()
        places = {chat.platform.session_id(channel): channel for channel in self.channels}
        with closing(sqlcipher3.connect(str(chat.bot.data / "memory.db"))) as database, database:
            rows = database.execute("SELECT id, session, time FROM log ORDER BY time").fetchall()
            for (number, session, when), (_, text) in zip(rows, self.texts.history, strict=False):
                post = chat.platform.past(places[session], chat.mina, text, now - when)
                database.execute("UPDATE log SET origin = 'fetched', external_id = ? WHERE id = ?", (post.id, number))
            database.execute("UPDATE servers SET heard = ?", (now - 60,))

    async def ask(self, turn: int, pace: float = 0) -> None:
        """Waits for the model's own words, so that no notice of a failure passes for a reply."""
        chat, calls = self.chat, len(self.chat.model.replies)
        chat.model.scripts.append(Script(self.texts.reply(turn), pace=pace))
        chat.say(self.channels[turn % len(self.channels)], self.texts.questions[turn], by=self.askers[turn % ASKERS])
        try:
            async with asyncio.timeout(60):
                while f"ack{calls + 1}z" not in (await self.posted.get()).text:
                    pass
        except TimeoutError:
            sys.exit(f"question {turn} got no reply from {self.program}\n{chat.report()}")


async def clock(runners: list[Runner], options: argparse.Namespace) -> list[tuple[float, float]]:
    """Returns each bot's CPU time before and after the turns."""

    async def read() -> list[float]:
        if not options.after_start:
            await asyncio.gather(*(runner.rest() for runner in runners))
        return [runner.cpu() for runner in runners]

    for runner in runners:
        if options.after_start:
            runner.put_on_platform()
        await runner.chat.start(strategy=options.strategy, tokens=2000, reach="server")
    began = await read()
    for turn in range(options.turns):
        for runner in runners:
            await runner.ask(turn, options.pace)
        await asyncio.sleep(options.pause)
    ended = await read()
    for runner in runners:
        runner.check_jobs()
    await asyncio.gather(*(runner.chat.bot.kill() for runner in runners))
    return list(zip(began, ended, strict=True))


async def measure(options: argparse.Namespace, scratch: Path) -> None:
    texts = texts_of(options.histories, options.messages, options.turns)
    programs = [HERE, *(path.resolve() for path in options.against)]
    async with AsyncExitStack() as stack:
        runners = []
        for program in programs:
            for channels in options.channels:
                platform = await stack.enter_async_context(SameIds() if options.platform == "discord" else FakeSlack())
                model = await stack.enter_async_context(FakeOpenAI())
                chat = Chat(Path(tempfile.mkdtemp(dir=scratch)), platform, model)
                chat.bot.environment |= variables(options.embeddings)
                chat.bot.environment |= {"ORT_DISABLE_TELEMETRY": "1", "BACKSCROLL_LOG_LEVEL": "info"}
                stack.push_async_callback(chat.bot.kill)
                runners.append(runner := Runner(chat, program, channels, texts))
                filling = crc32(json.dumps([str(program), texts.history]).encode())
                name = f"{options.platform}-{channels}-{options.embeddings}-{filling:08x}"
                await runner.fill((options.keep or scratch) / name)
        began, spent = list[float](), list[float]()
        for together in [[runner] for runner in runners] if options.after_start else [runners]:
            for start, end in await clock(together, options):
                began.append(start)
                spent.append(1000 * (end - start) / options.turns)
    show(runners, began, spent, len(options.channels))


def show(runners: list[Runner], began: list[float], spent: list[float], layouts: int) -> None:
    print(
        "| program | channels | CPU of the start, s | prompt, characters | CPU a turn, ms "
        "| over the fewest channels | this checkout's over it |\n|---" + "|---:" * 6 + "|"
    )
    for at, runner in enumerate(runners):
        prompts = [len(call.prompt) for call in runner.chat.model.replies]
        print(
            f"| {'this checkout' if at < layouts else runner.program.name} | {len(runner.channels)} | {began[at]:.1f} "
            f"| {sum(prompts) / len(prompts):,.0f} | {spent[at]:.1f} | {spent[at] / spent[at - at % layouts]:.2f} "
            f"| {spent[at % layouts] / spent[at]:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", type=Path, nargs="*")
    parser.add_argument("--against", type=Path, action="append", default=[], help="another checkout or executable")
    parser.add_argument("--channels", type=int, nargs="+", default=[5, 500])
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=400)
    parser.add_argument("--platform", choices=["discord", "slack"], default="discord")
    parser.add_argument("--embeddings", choices=["local", "off"], default="local")
    parser.add_argument("--strategy", default="hybrid")
    parser.add_argument("--pause", type=float, default=0, help="seconds after each round of turns")
    parser.add_argument("--pace", type=float, default=0, help="seconds between the 40 or so chunks of a reply")
    parser.add_argument("--after-start", action="store_true", help="count the work that follows a start")
    parser.add_argument("--keep", type=Path, help="a folder for the filled databases, for later runs")
    options = parser.parse_args()
    if min(*options.channels, options.messages, options.turns) < 1:
        parser.error("--channels, --messages and --turns must be at least 1")
    if missing := [str(path) for path in (*options.histories, *options.against) if not path.exists()]:
        parser.error(f"there is no {missing[0]}")
    if wrong := [str(path) for path in options.against if path.is_dir() and not (path / "bot" / "cli").is_dir()]:
        parser.error(f"{wrong[0]} is no checkout of Backscroll")
    options.channels.sort()
    os.environ["BACKSCROLL_BIN"] = str(Path(sys.executable).with_name("backscroll"))
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(options, Path(scratch)))


if __name__ == "__main__":
    main()
