"""Runs `backscroll run` for a long time, and says whether its memory, open files and tasks stay flat.

    python -m benchmarks.soak [--turns 100000] [--sessions 5000] [--embeddings local|off]

One process serves Discord and Slack at once, under three strategies. Both platforms and the model are the tests'
loopback servers, which run here, so the figures are the bot's alone. They come from its `/metrics`, which gives memory
and open files on Linux only. Traffic pauses for each sample, so that whatever is still there has been left behind.
The first quarter of the turns is the warm-up. In full, it takes about an hour of one core.
"""

import argparse
import asyncio
import os
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.soak_traffic import Traffic
from tests.fakes.driver import Bot
from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import FakeOpenAI
from tests.fakes.fake_slack import FakeSlack

SAMPLES, WARM_UP = 20, 5
KEEP_ALIVE = 65  # seconds: an idle HTTP connection is kept for up to 30, and looked at as often


@dataclass(frozen=True, slots=True)
class Gauge:
    label: str
    metric: str
    unit: float
    leeway: float  # growth that is only noise, such as the allocator's


GAUGES = (
    Gauge("memory, MB", "process_resident_memory_bytes", 1e6, 10),
    Gauge("open files", "process_open_fds", 1, 8),
    Gauge("tasks", "backscroll_tasks", 1, 4),
    Gauge("indexes, MB", "backscroll_recall_index_bytes", 1e6, 10),  # a part of the memory, which follows the history
)
Sample = dict[str, float]


async def scrape(port: int) -> Sample:
    async with aiohttp.ClientSession() as client, client.get(f"http://127.0.0.1:{port}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    totals: Sample = {}
    for sample in (sample for family in families for sample in family.samples):
        totals[sample.name] = totals.get(sample.name, 0) + sample.value
    return totals


async def at_rest(port: int) -> Sample:
    """Once no turn waits and no background step has ended for a while."""
    before = await scrape(port)
    while True:
        await asyncio.sleep(1.5)
        now = await scrape(port)
        steps = "backscroll_job_steps_total"
        if not now["backscroll_waiting_turns"] and now.get(steps) == before.get(steps):
            return now
        before = now


def verdict(samples: Sequence[Sample]) -> bool:
    """Compares the last sample with the one that ends the warm-up."""
    flat = True
    for gauge in GAUGES:
        values = [sample[gauge.metric] / gauge.unit for sample in samples[WARM_UP - 1 :]]
        first, last = values[0], values[-1]
        flat &= (holds := last - first <= gauge.leeway)
        print(
            f"{gauge.label}: {first:,.0f} after warm-up, {last:,.0f} at the end, at most {max(values):,.0f}: "
            f"{'flat' if holds else 'GROWING'} (leeway {gauge.leeway:g})"
        )
    return flat


def variables(embeddings: str) -> dict[str, str]:
    """For a bot that is kept to loopback, and so needs its models to be in this user's caches."""
    if embeddings == "local":
        from adapters.embeddings.files import model_files
        from adapters.embeddings.local import DEFAULT_MODEL

        model_files(DEFAULT_MODEL)
    caches = ("HOME", "HF_HOME", "XDG_CACHE_HOME", "TIKTOKEN_CACHE_DIR")
    chosen = {"BACKSCROLL_EMBEDDINGS": embeddings, "BACKSCROLL_LOG_LEVEL": "warning", "HF_HUB_OFFLINE": "1"}
    return {name: os.environ[name] for name in caches if name in os.environ} | chosen


async def start(bot: Bot, discord: FakeDiscord, slack: FakeSlack, embeddings: str) -> int:
    """Returns the port of `/metrics`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    bot.environment |= slack.environment() | variables(embeddings) | {"BACKSCROLL_HTTP": f"127.0.0.1:{port}"}
    bot.process = await bot.spawn("run")
    while not (discord.commands_ready and discord.connections and slack.connections):
        if bot.process.returncode is not None:
            sys.exit(f"the bot did not start:\n{bot.log.read_text()}")
        await asyncio.sleep(0.1)
    return port


async def soak(options: argparse.Namespace, folder: Path) -> bool:
    async with FakeDiscord() as discord, FakeSlack() as slack, FakeOpenAI() as model:
        traffic, bot = Traffic(discord, slack, model, options.sessions), Bot(folder, discord, model)
        samples, began = list[Sample](), time.monotonic()
        try:
            port = await start(bot, discord, slack, options.embeddings)
            await traffic.choose_strategies()
            print(f"{'turns':>8}{'seconds':>9}{'CPU s':>8}", *(f"{gauge.label:>11}" for gauge in GAUGES), flush=True)
            for number in range(1, SAMPLES + 1):
                await traffic.run_until(options.turns * number // SAMPLES)
                await asyncio.sleep(KEEP_ALIVE if number in (WARM_UP, SAMPLES) else 0)
                samples.append(sample := await at_rest(port))
                print(
                    f"{traffic.done['turns']:8,}{time.monotonic() - began:9.0f}"
                    f"{sample['process_cpu_seconds_total']:8.0f}",
                    *(f"{sample[gauge.metric] / gauge.unit:11.0f}" for gauge in GAUGES),
                    flush=True,
                )
            await bot.stop()
        finally:
            await bot.kill()
            warnings = bot.log.read_text().splitlines()
            print(f"{len(warnings):,} lines of warnings in the bot's log", *warnings[:10], sep="\n")
    print(", ".join(f"{number:,} {kind}" for kind, number in traffic.done.items()))
    print(f"database: {sum(path.stat().st_size for path in bot.data.iterdir()) / 1e6:,.0f} MB")
    return verdict(samples) and not traffic.done["unanswered"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=5000)
    parser.add_argument("--embeddings", choices=["local", "off"], default="local")
    options = parser.parse_args()
    if not (options.sessions >= 4 and options.turns >= max(options.sessions, SAMPLES)):
        parser.error(f"give at least 4 sessions, and at least {SAMPLES} turns and one for each session")
    os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not asyncio.run(soak(options, Path(folder))))


if __name__ == "__main__":
    main()
