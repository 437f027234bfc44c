"""Measures what `/memory catch-up` costs on a week of chat, through the real core and a SQLite file.

    python -m benchmarks.catch_up [--messages 3000 30000] [--channels 5] [--seconds 2] [HISTORY...]

The texts are those of the history files (default: the sample), repeated as needed, and spread unevenly over the
channels. A tenth are in threads. The stand-in model takes `seconds` a call, and its notes use every word they may.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path
from random import Random

from adapters.tokens.tokenizer import Tokenizer
from bot.domain.messages import Author, Entry, Said
from bot.domain.model_calls import Request
from bot.domain.places import Place
from bot.domain.ports import Channel
from bot.domain.transcript import MESSAGE_OVERHEAD, line
from bot.import_export import seed
from tests.fakes.past import PastRig
from tests.fakes.rig import GENERAL, JOON, MINA

WEEK = 7 * 86_400
SAMPLE = Path(__file__).parent.parent / "samples" / "garden.history.jsonl"
NOTE = "Priya and Tomas agreed to move the work day to Saturday, if the compost has come by then"
LINE = re.compile(r"^(?:\d+\.|\[\d+\]) [^:]+: (.*)", re.MULTILINE)


def week(files: list[Path], size: int, channels: list[Place], now: float) -> list[Entry]:
    random, rows = Random(1), [json.loads(row) for file in files for row in file.read_text("utf-8").splitlines()]
    entries: list[Entry] = []
    for number, row in zip(range(size), cycle(row for row in rows if row["text"].strip()), strict=False):
        place = random.choices(channels, [1 / (rank + 1) for rank in range(len(channels))])[0]
        if random.random() < 0.1:
            place = Place(f"{place.session}{number // 100:06}", place.session)
        author = Author(row["author"], "".join(row["author"].split()))
        said = Said(f"m{number}", author, " ".join(row["text"].split()), now - WEEK * (1 - (number + 0.5) / size))
        entries.append(Entry(place, said))
    return entries


async def measure(files: list[Path], size: int, channels: int, seconds: float, folder: str) -> str:
    async def notes(request: Request) -> str:
        await asyncio.sleep(seconds)
        words, lines = (
            re.findall(r"at most (\d+) words", text := request.messages[-1].content)[-1],
            len(re.findall(r"\n\d+\. ", text)),
        )
        count = max(int(words) // len(NOTE.split()), 1)
        return "\n".join(f"{NOTE} [{at * lines // count + 1}]" for at in range(count))

    async def answer(_: Request) -> str:
        await asyncio.sleep(seconds)
        return f"{NOTE} [1]"

    async def catch_up(member: Author) -> tuple[list[Request], int, float]:
        """The calls, the tokens that they sent, and the seconds."""
        rig.model.replies, rig.model.background, began = [], [], time.perf_counter()
        assert NOTE in (await rig.command("catch-up everywhere 7d confirm", by=member)).text
        took, calls = time.perf_counter() - began, [*rig.model.background, *rig.model.replies]
        return calls, sum(rig.core.count(m.content) + MESSAGE_OVERHEAD for call in calls for m in call.messages), took

    async with PastRig(Path(folder, f"{size}.db"), default_reach="server", default_listen="all") as rig:
        await (tokenizer := Tokenizer(rig.core.config.model, rig.core.config.cache)).ready(30)
        rig.core.count, rig.model.derive, rig.model.reply = tokenizer.count, notes, answer
        places = [GENERAL, *(Place(f"{GENERAL.server}:{100 + number}") for number in range(channels - 1))]
        rig.platform.listed = {place: Channel(place, f"topic-{at}") for at, place in enumerate(places)}
        await seed(rig.core, entries := week(files, size, places, rig.now))
        written = Counter(entry.said.text for entry in entries)
        own = sum(rig.core.count(line(entry.said.author.name, entry.said.text) + "\n") for entry in entries)
        calls, first, took = await catch_up(MINA)
        sent = Counter(text for call in calls for text in LINE.findall(call.messages[-1].content))
        wrong = (written - sent).total() + (sent - written).total()
        rig.now += 3600
        _, second, _ = await catch_up(JOON)
        await rig.service.deleted(entries[size // 2].place, [entries[size // 2].said.id])
        again = len((await catch_up(JOON))[0]) - 1
    cells = f"{own:,}", len(calls), wrong, f"{first / own:.2f}", f"{second / first:.3f}", again, f"{took:.1f}"
    return f"| {size:,} | {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[SAMPLE])
    parser.add_argument("--messages", nargs="+", type=int, default=[3000, 30_000])
    parser.add_argument("--channels", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2)
    options = parser.parse_args()
    print(
        "| messages | their tokens | calls | not sent exactly once | tokens sent over theirs "
        "| a caller an hour later over the first | chunks read after a delete | seconds |\n" + "|---" * 8 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for size in options.messages:
            print(asyncio.run(measure(options.files, size, options.channels, options.seconds, folder)), flush=True)


if __name__ == "__main__":
    main()
