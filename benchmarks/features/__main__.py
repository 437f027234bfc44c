"""Times every feature through each interface that has it, on a small and a large history. It needs Linux.

    python -m benchmarks.features SMALL LARGE [--vectors FILE] [--interface NAME ...] [--feature WORD ...]

The real executable runs against the loopback servers of the tests, with `listen all`, `reach server` and a model that
answers at once. The histories are any that `backscroll import` reads. Questions come from the small one, which should
be the end of the large one, so that a period holds the same messages in both. Embedding the large one takes minutes,
so name a file with `--vectors` to do it only once.

It exits with 1 if an answer is an error or a refusal, or if a feature's CPU grows over three times as much as its job.
A job stays the same (fixed), or grows with the square root of the history's size (search) or with that size (linear).
"""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.features import command_line, history, in_chat
from benchmarks.features.measure import Job, Results
from benchmarks.features.talk import PlatformTalk, TerminalTalk
from benchmarks.soak import variables
from bot.domain.messages import Entry
from tests.fakes.driver import Chat
from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import FakeOpenAI
from tests.fakes.fake_site import FakeSite
from tests.fakes.fake_slack import FakeSlack

INTERFACES = {"discord": "Discord", "slack": "Slack", "terminal": "terminal", "cli": "command line", "mcp": "MCP"}


async def measure(
    interfaces: list[str], entries: list[Entry], small: list[Entry], options: argparse.Namespace, results: Results
) -> None:
    """Uses one database for these interfaces: a platform, or any of the local ones."""
    stand_in, local = FakeSlack if "Slack" in interfaces else FakeDiscord, {"Discord", "Slack"}.isdisjoint(interfaces)
    with tempfile.TemporaryDirectory() as folder:
        async with stand_in() as platform, FakeOpenAI() as model, FakeSite() as site:
            bot = (chat := Chat(Path(folder), platform, model)).bot
            bot.environment |= variables(options.embeddings) | site.environment()
            bot.environment |= {"BACKSCROLL_DEFAULT_LISTEN": "all", "BACKSCROLL_DEFAULT_REACH": "server"}
            entries = entries if local else list(history.on_platform(entries, platform))
            inputs = history.Inputs(entries, small, history.publish(small, site), options.runs)
            history.write(entries, bot.folder / "history.jsonl")
            cost = await command_line.execute(bot, ["import", "history.jsonl"], "Imported [1-9]")
            await history.embed(bot.environment, options.vectors or bot.folder / "vectors.db")
            try:
                if "command line" in interfaces:
                    results.add("`import`", Job.LINEAR, "command line", inputs.size, [cost])
                    await command_line.measure_commands(bot, inputs, results)
                if "MCP" in interfaces:
                    await command_line.measure_tools(bot, inputs, results)
                if not local or "terminal" in interfaces:
                    talk = (TerminalTalk if local else PlatformTalk)(chat, inputs.home, inputs.busiest)
                    await in_chat.measure(talk, "terminal" if local else interfaces[0], inputs, results)
            finally:
                await bot.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("small", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--vectors", type=Path, help="a file that keeps the messages' vectors for later runs")
    parser.add_argument("--interface", nargs="+", choices=list(INTERFACES), default=list(INTERFACES))
    parser.add_argument("--feature", nargs="+", default=[], help="only those whose names hold one of these words")
    parser.add_argument("--embeddings", choices=["local", "off"], default="local")
    parser.add_argument("--runs", type=int, default=3, help="the median is taken of so many uses")
    options = parser.parse_args()
    os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))
    small, large = history.read(options.small), history.read(options.large)
    if len(large) <= len(small):
        parser.error("the large history must hold more messages than the small one")
    results, names = Results((len(small), len(large)), options.feature), list(INTERFACES.values())
    chosen = [INTERFACES[name] for name in options.interface]
    for group in (names[:1], names[1:2], names[2:]):
        if interfaces := [name for name in group if name in chosen]:
            for entries in (small, large):
                asyncio.run(measure(interfaces, entries, small, options, results))
    print(f"Wall/CPU in ms, at {len(small):,}→{len(large):,} messages, and the growth of the CPU\n")
    tables = results.table([name for name in names[:3] if name in chosen]), results.table(["command line"])
    print(*filter(None, tables), *results.failures, sep="\n")
    sys.exit(bool(results.failures) if results.costs else "no feature of these interfaces was measured")


if __name__ == "__main__":
    main()
