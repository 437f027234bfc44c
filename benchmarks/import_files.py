"""Times `backscroll import` on a folder of one-post DiscordChatExporter files, and on the same messages in one file.

python -m benchmarks.import_files [--files 3000] [--messages 1] [--runs 5]

The exporter cannot put two posts in one file, so there are two such files. History lines keep each post a session of
its own, and store the same rows. One channel's export holds the same texts in a single session, which is less work.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from adapters.importers.history import check
from bot.import_export import history_line

SAMPLE = Path(__file__).resolve().parents[1] / "samples/garden.history.jsonl"
GUILD, FORUM, FIRST_POST = 10**17, 10**17 + 1, 11 * 10**17


def message(number: int, text: str) -> dict[str, Any]:
    member = number * 7919 % 499
    author: dict[str, Any] = {
        "id": str(2 * 10**17 + member), "name": f"member{member}", "discriminator": "0000",
        "nickname": f"Member {member}", "color": None, "isBot": False, "roles": [], "avatarUrl": "avatar.png",
    }  # fmt: skip
    return {
        "id": str(FIRST_POST + number), "type": "Default",
        "timestamp": datetime.fromtimestamp(1_700_000_000 + 60 * number, UTC).isoformat(), "timestampEdited": None,
        "callEndedTimestamp": None, "isPinned": False, "content": text, "author": author, "attachments": [],
        "embeds": [], "stickers": [], "reactions": [], "mentions": [], "inlineEmojis": [],
    }  # fmt: skip


def write_export(path: Path, channel: dict[str, str], messages: list[dict[str, Any]]) -> None:
    export = {
        "guild": {"id": str(GUILD), "name": "Garden", "iconUrl": "icon.png"},
        "channel": {"categoryId": str(FORUM), "category": "help", "topic": None, **channel},
        "dateRange": {"after": None, "before": None}, "exportedAt": "2024-06-01T00:00:00+00:00",
        "messages": messages, "messageCount": len(messages),
    }  # fmt: skip
    path.write_text(json.dumps(export, indent=2), encoding="utf-8")


def write_inputs(folder: Path, files: int, each: int) -> dict[str, Path]:
    texts, pick = [entry.said.text for entry in check(SAMPLE).entries()], random.Random(0).choice
    (posts := folder / "posts").mkdir()
    together, lines = [], []
    for post in range(files):
        title = " ".join(pick(texts).split()[:6])
        first, *rest = messages = [message(post * each + n, pick(texts)) for n in range(each)]
        path = posts / f"Garden - help - post {post} [{first['id']}].json"
        write_export(path, {"id": first["id"], "type": "GuildPublicThread", "name": title}, messages)
        together += [first | {"content": f"{title}\n{first['content']}"}, *rest]
        lines += [history_line(entry) + "\n" for entry in check(path).entries()]
    write_export(folder / "channel.json", {"id": str(FORUM), "type": "GuildTextChat", "name": "help"}, together)
    (folder / "lines.jsonl").write_text("".join(lines), encoding="utf-8")
    (folder / "one.jsonl").write_text(lines[0], encoding="utf-8")
    return {
        "the folder": posts,
        "history lines, a session a post": folder / "lines.jsonl",
        "one channel's export": folder / "channel.json",
        "one message (start-up)": folder / "one.jsonl",
    }


def timed_import(path: Path) -> tuple[float, float]:
    """Seconds on the clock and of CPU, for the whole process, into a new database."""
    environment = {name: text for name, text in os.environ.items() if not name.startswith(("BACKSCROLL_", "OPENAI_"))}
    with tempfile.TemporaryDirectory() as folder:  # away from any .env
        environment |= {"BACKSCROLL_DATABASE": f"{folder}/memory.db", "OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
        environment["https_proxy"] = "http://127.0.0.1:9"  # so that no download of tiktoken's vocabulary is timed
        command = [Path(sys.executable).with_name("backscroll"), Path("import"), path]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode or "Skipped" in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=3000)
    parser.add_argument("--messages", type=int, default=1, help="in each post")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        inputs = write_inputs(Path(folder), arguments.files, arguments.messages)
        timed_import(inputs["one message (start-up)"])  # fills the caches
        runs = [{name: timed_import(path) for name, path in inputs.items()} for _ in range(arguments.runs)]
    times = {name: (median(run[name][0] for run in runs), median(run[name][1] for run in runs)) for name in inputs}
    (wall, cpu), *_, (_, start) = times.values()
    print(
        f"{arguments.files:,} files, {arguments.files * arguments.messages:,} messages; medians of {arguments.runs}\n"
    )
    print("| input | seconds | CPU seconds | folder ÷ this | by CPU | by CPU, less start-up |\n" + "|---" * 6 + "|")
    for name, (its_wall, its_cpu) in times.items():
        ratios = (wall / its_wall, cpu / its_cpu, (cpu - start) / (its_cpu - start)) if its_cpu > start else ()
        cells = [f"{number:.2f}" for number in (its_wall, its_cpu, *ratios)]
        print(f"| {name} | {' | '.join([*cells, '', '', ''][:5])} |")


if __name__ == "__main__":
    main()
