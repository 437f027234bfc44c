"""Times one whole `hybrid` prompt as a channel's history grows. No chat model is called.

    python -m benchmarks.recall_speed [--sizes 1000 10000 100000 1000000] [--database URL]

The text is synthetic: English words at Zipf's frequencies, in sittings that each have a topic. The first 1,000 messages
get real vectors, and later ones get noisy mixtures of those. Questions are embedded by the real model. Each size is
measured in a new process, and a message is stored before each question, as in a live chat.
"""

import argparse
import asyncio
import multiprocessing
import re
import socket
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np

from adapters.embeddings.local import DEFAULT_MODEL
from adapters.embeddings.onnx import model_files
from benchmarks.stack.protocol import peak_megabytes
from bot.app import open_app
from bot.cli.context import preview
from bot.core import Core
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.import_export import seed
from bot.memory.search.vectors import Floats, quantised
from bot.settings.environment import Config, parse_config

PLACE = Place("terminal:benchmark:chat")
NAMES = ("Mina", "Joon", "Ada", "Omar", "Lena", "Ravi", "Sofia", "Kenji", "Nora", "Tomas", "Imani", "Pavel")
MEMBERS = [Author(str(number), name) for number, name in enumerate(NAMES)]
FORMS = ("What did {name} say about the {0} {1}?", "When was the {0} {1} {2}?", "Who has {0} {1} {2} {3}?",
         "What did we decide about {0} last Tuesday?", "Why is the {0} {1} not {2} {3} {4}?")  # fmt: skip
QUESTIONS, BATCH, REAL_VECTORS, SITTING = 200, 5000, 1000, 40


@dataclass(frozen=True, slots=True)
class Timing:
    first: float  # it loads the catalogue
    p50: float
    p95: float
    cpu: float
    megabytes: float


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


def history(total: int) -> Iterator[Entry]:
    random, now = np.random.default_rng(0), time.time()
    for number, text in enumerate(islice(texts(random), total)):
        when = now - (total // SITTING + 1 - number // SITTING) * 5400 + number % SITTING * 30
        yield Entry(PLACE, Said(f"m{number}", MEMBERS[(number // SITTING + len(text) % 4) % len(MEMBERS)], text, when))


async def add_vectors(core: Core, real: list[Floats]) -> None:
    assert core.embedder
    search, name, random = core.store.search, core.embedder.name, np.random.default_rng(len(real))
    while lacking := (await search.unembedded(PLACE.pool, name, BATCH if real else REAL_VECTORS))[0]:
        if real:
            vectors = real[0][random.integers(len(real[0]), size=(2, len(lacking)))].sum(axis=0)
            vectors += (random.random(vectors.shape, np.float32) - 0.5) / 8
        else:
            began = time.perf_counter()
            real.append(vectors := await core.embedder.embed(list(lacking.values())))
            print(f"Embedding: {len(lacking) / (time.perf_counter() - began):,.0f} messages a second.\n")
        rows = dict(zip(lacking, (row.tobytes() for row in quantised(vectors)), strict=True))
        await search.add_vectors(PLACE.server, PLACE.pool, name, rows)


async def ask(config: Config, size: int) -> Timing:
    random, waits, cpu = np.random.default_rng(size), [], []
    source = texts(random)
    async with open_app(config, wait_for_tokenizer=True) as app:
        assert app.core.embedder
        await app.core.embedder.load()
        for number in range(QUESTIONS + 1):
            said = Said(f"live{size}-{number}", MEMBERS[0], next(source), time.time())
            await seed(app.core, [Entry(PLACE, said)])
            words = [word for word in re.findall("[a-z]+", " ".join(islice(source, 12)).lower()) if len(word) > 3]
            question = FORMS[number % len(FORMS)].format(*words, name=NAMES[number % len(NAMES)])
            began, used = time.perf_counter(), time.process_time()
            await preview(app.core, PLACE, (), question)
            waits.append(1000 * (time.perf_counter() - began))
            cpu.append(1000 * (time.process_time() - used))
    p50, p95 = np.percentile(waits[1:], [50, 95])
    return Timing(waits[0], p50, p95, float(np.median(cpu)), peak_megabytes())


def ask_in_this_process(settings: dict[str, str], size: int) -> Timing:
    return asyncio.run(ask(parse_config(settings), size))


async def run(settings: dict[str, str], sizes: list[int]) -> None:
    entries, real, rows, stored = history(sizes[-1]), list[Floats](), [], 0
    async with open_app(parse_config(settings), wait_for_tokenizer=True) as app:
        if not (app.core.embedder and await app.core.embedder.load()):
            raise SystemExit("the embedding model could not be loaded")
        if await app.core.store.sessions.within(PLACE.server):
            raise SystemExit("give an empty database")
        for size in sizes:
            spent, before = 0.0, stored
            while batch := list(islice(entries, min(BATCH, size - stored))):
                began = time.perf_counter()
                await seed(app.core, batch)
                spent, stored = spent + time.perf_counter() - began, stored + len(batch)
            await add_vectors(app.core, real)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                timing = await asyncio.wrap_future(process.submit(ask_in_this_process, settings, size))
            rows.append(
                f"| {size:,} | {timing.p50:.1f} | {timing.p95:.1f} | {timing.cpu:.1f} | {timing.first:,.0f} "
                f"| {timing.megabytes:.0f} | {(stored - before) / spent:,.0f} |"
            )
            if len(rows) == 1:
                print("| messages | p50, ms | p95, ms | CPU, ms | first, ms | peak memory, MB | stored a second |")
                print("|---:" * 7 + "|")
            print(rows[-1], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--database", help="an empty database to use in place of a temporary SQLite file")
    options = parser.parse_args()
    if min(options.sizes) < 1:
        parser.error("--sizes must be at least 1")
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as unused:
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"  # only so that the embedded chat model is not chosen
        settings = {"BACKSCROLL_DATABASE": options.database or f"{folder}/memory.db", "OPENAI_BASE_URL": url}
        asyncio.run(run(settings, sorted(set(options.sizes))))


if __name__ == "__main__":
    main()
