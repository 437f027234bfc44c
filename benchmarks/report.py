"""Measures `/knowledge report` with its chart, through the real core and a SQLite file. It needs Linux.

    python -m benchmarks.report [--messages 100000 1000000] [--embeddings local|off] [HISTORY...]

The texts are those of the history files (default: the sample). Ten thousand messages are imported, and copied by SQL
until the week is full, since importing a million takes ten minutes. Each size is then measured in a fresh process,
while a member of the same server keeps asking a model that answers at once. It exits with 1 if a promise is missed.
"""

import argparse
import asyncio
import json
import re
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median

from adapters.charts.questions import draw_questions
from adapters.embeddings import make_embedder
from adapters.tokens.estimate import estimate
from benchmarks.catch_up import SAMPLE, WEEK
from benchmarks.erasure import BOT, BUSY, LONGEST_STALL, Bench, Quick
from bot.core import Core
from bot.domain.commands import Call, call_words
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.import_export import seed
from bot.service import Service
from bot.settings import hosted_models
from bot.settings.environment import parse_config
from storage.engine.database import Tx
from storage.store import open_store

BLOCK, CHANNELS, MEMBERS, DIMENSIONS = 10_000, 20, 500, 384
CPU_A_MESSAGE = 5 / 100_000
PAUSE, TICK = 0.25, 0.01  # These seconds lie between two questions, and between two looks at the event loop.


def chat(files: list[Path], start: float, gap: float) -> Iterator[Entry]:
    """About one message in six is a question, and four in ten are in threads."""
    texts = [json.loads(row)["text"] for file in files for row in file.read_text("utf-8").splitlines()]
    questions, others = [text for text in texts if "?" in text], [text for text in texts if "?" not in text]
    dice, numbers = Random(1), count()

    def say(place: Place, texts: list[str], by: Author | None = None, reply_to: str | None = None) -> Entry:
        number, member = next(numbers), int(MEMBERS ** dice.random())
        text = f"{dice.choice(texts)} n{number}"  # No two are equal, so that no cache helps.
        author = by or Author(f"u{member}", f"Member{member}")
        return Entry(place, Said(f"m{number}", author, text, start + number * gap, reply_to=reply_to))

    while True:
        channel, asks = Place(f"{BUSY.server}:{100 + int(CHANNELS ** dice.random())}"), dice.random() < 0.3
        yield (first := say(channel, questions if asks else others))
        if (luck := dice.random()) < (0.5 if asks else 0.1):
            thread = Place(f"{channel.session}:{first.said.id}", channel.session)
            yield from (say(thread, others) for _ in range(dice.randint(1, 5)))
        elif asks and luck < 0.75:
            yield say(channel, others, BOT if luck < 0.6 else None, first.said.id)


@asynccontextmanager
async def open_bench(folder: Path, embeddings: str) -> AsyncIterator[Bench]:
    variables = {"DATABASE": str(folder / "memory.db"), "EMBEDDINGS": embeddings, "DEFAULT_MEMBER_RATE": "off"}
    environment = {f"BACKSCROLL_{name}": value for name, value in variables.items()}
    config, quick = parse_config(environment | {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}), Quick()
    async with open_store(config.database) as store:
        embedder = make_embedder(config)
        core = Core(config, store, quick, embedder, estimate, lambda edges: None, draw_questions=draw_questions)
        try:
            yield Bench(Service(core), quick, folder)
        finally:
            await core.recall.close()
            if embedder:
                await embedder.close()


async def fill(folder: Path, embeddings: str, files: list[Path], size: int) -> None:
    span = (WEEK - 7200) / (size // BLOCK)

    async def copy(tx: Tx, table: str, changed: dict[str, str], where: str) -> None:
        names = [row[0] for row in await tx.rows(f"SELECT name FROM pragma_table_info('{table}')")]
        copies = f"WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n + 1 < {size // BLOCK})"
        columns = ", ".join(changed.get(name, name) for name in names)
        await tx.run(f"{copies} INSERT INTO {table} SELECT {columns} FROM c CROSS JOIN {table} WHERE n AND {where}")

    async def multiply(tx: Tx) -> None:
        await copy(tx, "sessions", {"session": "session || '-' || n"}, "session <> channel")
        changed = {name: f"{name} || '-' || n" for name in ("external_id", "reply_to")}
        changed |= {name: f"{name} + n * {span}" for name in ("time", "position")}
        await copy(tx, "log", changed | {"id": "NULL", "session": "session || iif(session = pool, '', '-' || n)"}, "1")
        if embedder := bench.core.embedder:
            await tx.run(f"INSERT INTO vectors SELECT id, pool, $1, randomblob({DIMENSIONS}) FROM log", embedder.name)

    async with open_bench(folder, embeddings) as bench:
        await seed(bench.core, list(islice(chat(files, time.time() - WEEK + 3600, span / BLOCK), BLOCK)))
        await bench.core.store.database.write(multiply)


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


async def measure(folder: Path, embeddings: str, size: int) -> bool:
    async def reply() -> float:
        seconds = await bench.turn(BUSY)
        await asyncio.sleep(PAUSE)
        return seconds

    async def report() -> tuple[str, float]:
        began = time.perf_counter()
        answer = await bench.service.command(Call(BUSY, Author("1", "Ada"), True, call_words("knowledge", "report")))
        if not (answer and answer.files):
            sys.exit(f"the report has no chart: {answer and answer.text}")
        return answer.text, time.perf_counter() - began

    async def longest_stall() -> float:
        longest = 0.0
        while not reporting.done():
            began = time.perf_counter()
            await asyncio.sleep(TICK)
            longest = max(longest, time.perf_counter() - began - TICK)
        return longest

    async with open_bench(folder, embeddings) as bench:
        hosted_models.load()  # `backscroll run` does so before it starts.
        for _ in range(2):
            await reply()
        spent, before = time.process_time(), [await reply() for _ in range(8)]
        a_reply, rest = (time.process_time() - spent) / len(before), megabytes("VmRSS")
        Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
        spent, reporting, during = time.process_time(), asyncio.create_task(report()), list[float]()
        stall = asyncio.create_task(longest_stall())
        while not reporting.done():
            during.append(await reply())
        cpu, (text, wall) = time.process_time() - spent - a_reply * len(during), reporting.result()
        questions = re.findall(r"Questions: ([\d,]+)", text)[0]
        replies = (f"{median(times) * 1e3:.0f}, {max(times) * 1e3:.0f}" for times in (before, during))
        cells = f"{cpu:.1f}", f"{wall:.1f}", f"{rest:.0f}, {megabytes('VmHWM'):.0f}", *replies
        print(f"| {size:,} | {questions} | {' | '.join(cells)} | {await stall * 1e3:.0f} |", flush=True)
    return cpu < CPU_A_MESSAGE * max(size, 100_000) and max(during) < max(before) + LONGEST_STALL


def run_measure(folder: Path, embeddings: str, size: int) -> bool:
    return asyncio.run(measure(folder, embeddings, size))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=[SAMPLE])
    parser.add_argument("--messages", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--embeddings", choices=["local", "off"], default="local")
    options, kept = parser.parse_args(), True
    if any(size < BLOCK or size % BLOCK for size in options.messages):
        parser.error(f"--messages must be multiples of {BLOCK:,}")
    print(
        "| messages | questions | CPU, s | wall, s | memory before and at the peak, MB "
        "| median and slowest reply before, ms | meanwhile | longest stall of the loop, ms |\n" + "|---:" * 8 + "|",
        flush=True,
    )
    for size in options.messages:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            asyncio.run(fill(Path(folder), options.embeddings, options.files, size))
            kept &= fresh.submit(run_measure, Path(folder), options.embeddings, size).result()
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
