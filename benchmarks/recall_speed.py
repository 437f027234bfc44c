"""Times one whole `hybrid` prompt as a channel's history grows.

    python -m benchmarks.recall_speed [--sizes 1000 10000 100000 1000000] [--channels 1] [--database URL]

The text is synthetic: English words at Zipf's frequencies, in sittings that each have a topic. Their vectors are noisy
mixtures of 1,000 real ones. Questions are embedded by the real model. Each size is measured in a new process, and a
message is stored before each question, as in a live chat. Before that, a bot is started, and timed from its first
question to the reply, with a loopback model that answers at once.
"""

import argparse
import asyncio
import multiprocessing
import re
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import numpy as np

from adapters.embeddings.files import model_files
from adapters.embeddings.local import DEFAULT_MODEL
from benchmarks.stack.bot_rig import open_desk
from benchmarks.stack.protocol import Figures, Stopwatch, model_server, peak_megabytes, percentile
from bot.cli.context import preview
from bot.core import Core
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.import_export import seed
from bot.memory.search.vectors import Floats, quantised

PLACE = Place("terminal:benchmark:chat")
NAMES = ("Mina", "Joon", "Ada", "Omar", "Lena", "Ravi", "Sofia", "Kenji", "Nora", "Tomas", "Imani", "Pavel")
MEMBERS = [Author(str(number), name) for number, name in enumerate(NAMES)]
FORMS = ("What did {name} say about the {0} {1}?", "When was the {0} {1} {2}?", "Who has {0} {1} {2} {3}?",
         "What did we decide about {0} last Tuesday?", "Why is the {0} {1} not {2} {3} {4}?")  # fmt: skip
QUESTIONS, BATCH, REAL_VECTORS, SITTING = 200, 5000, 1000, 40
COLUMNS = {
    "size": "messages", "p50": "prompt p50, ms", "p95": "p95, ms", "cpu": "CPU, ms", "first": "first reply, ms",
    "load": "whole load, ms", "megabytes": "peak MB", "stored": "stored a second", "embedded": "embedded a second",
}  # fmt: skip


def vocabulary() -> list[str]:
    """The embedding model lists its whole words by frequency."""
    return re.findall(r'"([a-z]{2,})": ?\d+', model_files(DEFAULT_MODEL)[1].read_text("utf-8"))


def texts(random: np.random.Generator) -> Iterator[str]:
    words = np.array(vocabulary(), object)
    zipf = np.cumsum(1 / (np.arange(len(words)) + 2.7))
    while True:
        lengths = np.clip(random.lognormal(2.4, 0.7, SITTING), 1, 200).astype(int)
        drawn = np.searchsorted(zipf, random.random(lengths.sum()) * zipf[-1])
        topic = random.choice(random.integers(500, len(words), 12), len(drawn))
        said = words[np.where(random.random(len(drawn)) < 0.1, topic, drawn)].tolist()
        for end, length, mark in zip(lengths.cumsum().tolist(), lengths.tolist(), "....?.!." * 5, strict=True):
            yield " ".join(said[end - length : end]).capitalize() + mark


def channels(count: int) -> list[Place]:
    return [PLACE, *(Place(f"{PLACE.session}{number}") for number in range(1, count))]


def history(total: int, places: Sequence[Place]) -> Iterator[Entry]:
    random, now = np.random.default_rng(0), time.time()
    for number, text in enumerate(islice(texts(random), total)):
        sitting = number // SITTING
        when = now - (total // SITTING + 1 - sitting) * 5400 + number % SITTING * 30
        said = Said(f"m{number}", MEMBERS[(sitting + len(text) % 4) % len(MEMBERS)], text, when)
        yield Entry(places[sitting % len(places)], said)


async def add_vectors(core: Core, place: Place, real: Floats) -> None:
    assert core.embedder
    search, name, random = core.store.search, core.embedder.name, np.random.default_rng(list(place.pool.encode()))
    while lacking := (await search.unembedded(place.pool, name, BATCH))[0]:
        vectors = real[random.integers(len(real), size=(2, len(lacking)))].sum(axis=0)
        vectors += (random.random(vectors.shape, np.float32) - 0.5) / 8
        rows = dict(zip(lacking, (row.tobytes() for row in quantised(vectors)), strict=True))
        await search.add_vectors(place.server, place.pool, name, rows)


def question(source: Iterator[str], number: int) -> str:
    words = [word for word in re.findall("[a-z]+", " ".join(islice(source, 12)).lower()) if len(word) > 3]
    return FORMS[number % len(FORMS)].format(*words, name=NAMES[number % len(NAMES)])


async def first_reply(url: str, settings: dict[str, str], size: int) -> Figures:
    async with open_desk(url, "hybrid", **settings) as desk:
        assert desk.app.core.embedder
        await desk.app.core.embedder.load()
        desk.app.start()
        with (watch := Stopwatch()).lap():
            await desk.ask(PLACE, question(texts(np.random.default_rng(size)), 0))
    return {"first": watch.waits[0]}


async def prompts(url: str, settings: dict[str, str], size: int) -> Figures:
    source, watch = texts(np.random.default_rng(size + 1)), Stopwatch()
    async with open_desk(url, "hybrid", **settings) as desk:
        core = desk.app.core
        assert core.embedder
        await core.embedder.load()
        for number in range(QUESTIONS + 1):
            await seed(core, [Entry(PLACE, Said(f"live{size}-{number}", MEMBERS[0], next(source), time.time()))])
            asked = question(source, number)
            with watch.lap():
                await preview(core, PLACE, (), asked)
    load, *waits = watch.waits
    figures = {"load": load, "p50": percentile(waits, 0.5), "p95": percentile(waits, 0.95)}
    return figures | {"cpu": percentile(watch.cpus[1:], 0.5), "megabytes": peak_megabytes()}


def in_this_process(measure: Callable[..., Coroutine[None, None, Figures]], *arguments: object) -> Figures:
    return asyncio.run(measure(*arguments))


async def run(url: str, database: str, sizes: list[int], places: Sequence[Place]) -> AsyncIterator[Figures]:
    settings, entries, stored = {"DATABASE": database, "DEFAULT_REACH": "server"}, history(sizes[-1], places), 0
    async with open_desk(url, "hybrid", **settings) as desk:
        core = desk.app.core
        if not (core.embedder and await core.embedder.load()):
            raise SystemExit("the embedding model could not be loaded")
        if await core.store.sessions.within(PLACE.server):
            raise SystemExit("give an empty database")
        with (embedding := Stopwatch()).lap():
            real = await core.embedder.embed(list(islice(texts(np.random.default_rng(0)), REAL_VECTORS)))
        for size in sizes:
            storing, before = Stopwatch(), stored
            while batch := list(islice(entries, min(BATCH, size - stored))):
                with storing.lap():
                    await seed(core, batch)
                stored += len(batch)
            for place in places:
                await add_vectors(core, place, real)
            figures = {"size": size, "stored": 1000 * (stored - before) / sum(storing.waits)}
            for measure in (first_reply, prompts):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    figures |= await asyncio.wrap_future(process.submit(in_this_process, measure, url, settings, size))
            yield figures | {"embedded": 1000 * REAL_VECTORS / embedding.waits[0]}


async def show(rows: AsyncIterator[Figures]) -> None:
    print("|", " | ".join(COLUMNS.values()), "|\n" + "|---:" * len(COLUMNS) + "|")
    async for row in rows:
        print("|", " | ".join(f"{row[key]:,.0f}" for key in COLUMNS), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--database", help="an empty database to use in place of a temporary SQLite file")
    parser.add_argument("--channels", type=int, default=1, help="that the messages are spread over, all in reach")
    options = parser.parse_args()
    if min(*options.sizes, options.channels) < 1:
        parser.error("--sizes and --channels must be at least 1")
    with tempfile.TemporaryDirectory() as folder, model_server() as url:
        database = options.database or f"{folder}/memory.db"
        asyncio.run(show(run(url, database, sorted(set(options.sizes)), channels(options.channels))))


if __name__ == "__main__":
    main()
