"""Times `/knowledge add` of a real manual in a real `backscroll run`. It reads /proc, and so needs Linux.

    python -m benchmarks.documents /usr/share/doc/python3/html [--sizes 1 10] [--sample 15] [--embeddings local|off]

The folder's HTML is served on loopback, as so many copies with different text. A member of the same server keeps
asking, and the model answers at once, so that any delay shows. Embedding is timed for `--sample` seconds after the
reading. The unchanged site is then refreshed twice: with its ETags, and without them.
"""

import argparse
import asyncio
import os
import re
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

from aiohttp import web

from benchmarks.soak import variables
from tests.fakes.driver import Chat
from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import FakeOpenAI
from tests.fakes.loopback import Loopback

PAUSE, USUAL, PATIENCE = 0.5, 20, 1800  # seconds between questions; questions before; seconds for a refresh
TOPICS = ("read a file line by line", "sort a list by a key", "set a time-out", "parse a date", "log an error")
READING = "SELECT count(*) FROM document_sources WHERE stage <> ''"
PIECES = "FROM log WHERE pool LIKE '%::documents'"
EMBEDDED = "SELECT count(*) FROM vectors WHERE pool LIKE '%::documents'"


class Site(Loopback):
    def __init__(self, folder: Path, copies: int) -> None:
        super().__init__()
        self.pages = {page.relative_to(folder).as_posix(): page.read_bytes() for page in folder.rglob("*.html")}
        self.copies = [f"copy{number}x" for number in range(copies)]
        self.validators, self.requests = True, 0
        self.app.router.add_get("/docs/", self._index)
        self.app.router.add_get("/docs/{copy}/{path:.*}", self._page)

    async def _index(self, request: web.Request) -> web.Response:
        self.requests += 1
        links = "".join(f'<p><a href="{copy}/index.html">The manual {copy}</a></p>' for copy in self.copies)
        return web.Response(text=f"<title>Manuals</title><main><h1>Manuals</h1>{links}", content_type="text/html")

    async def _page(self, request: web.Request) -> web.Response:
        self.requests += 1
        copy, path = request.match_info["copy"], re.sub(r"(^|/)$", r"\1index.html", request.match_info["path"])
        if copy not in self.copies or (page := self.pages.get(path)) is None:
            return web.Response(status=404)
        headers = {"ETag": '"1"'} if self.validators else {}
        if headers and request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        if copy != self.copies[0]:  # Equal pages would be stored once.
            for end in ("</title>", "</h1>", "</p>"):
                page = page.replace(end.encode(), f" {copy}{end}".encode())
        return web.Response(body=page, headers=headers, content_type="text/html", charset="utf-8")


def stat(folder: Path) -> list[str]:
    return (folder / "stat").read_text().rpartition(")")[2].split()


def seconds_of(ticks: list[str]) -> float:
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True, slots=True)
class Usage:
    time: float
    cpu: float  # This and `megabytes` include the bot's child processes.
    megabytes: float  # This is the sum of each process's peak.
    threads: dict[str, float]  # CPU seconds


def usage(chat: Chat) -> Usage:
    assert chat.bot.process
    pid, cpu, kilobytes, threads = chat.bot.process.pid, 0.0, 0, {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # It has just ended.
            if str(pid) in (process.name, (fields := stat(process))[1]):
                cpu += seconds_of(fields[11:15])
                kilobytes += int(re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text())[0])
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            threads[thread.name] = seconds_of(stat(thread)[11:13])
    return Usage(time.monotonic(), cpu, kilobytes * 1024 / 1e6, threads)


class Bench:
    def __init__(self, chat: Chat, site: Site) -> None:
        self.chat, self.site, self.peak = chat, site, 0.0
        self._posted: asyncio.Queue[float] = asyncio.Queue()
        chat.platform.watchers.append(
            lambda post: self._posted.put_nowait(time.monotonic()) if post.place is chat.random else None
        )

    def count(self, sql: str) -> int:
        return int(self.chat.bot.query(sql)[0][0])

    async def reply(self) -> float:
        began, asked = time.monotonic(), len(self.chat.model.replies)
        self.chat.say(self.chat.random, f"How do I {TOPICS[asked % len(TOPICS)]}?")
        seconds = await asyncio.wait_for(self._posted.get(), 120) - began
        self.peak = max(self.peak, usage(self.chat).megabytes)
        await asyncio.sleep(PAUSE)
        return seconds

    async def begin(self, command: str) -> None:
        chat, requests = self.chat, self.site.requests
        await chat.until(lambda: chat.platform.commands_ready, "the commands")
        chat.platform.command(chat.general, chat.ada, command, {"text": f"{self.site.url}/docs/"}, "knowledge")
        await chat.until(lambda: self.site.requests > requests and self.count(READING), "the reading to begin")

    async def refresh(self) -> tuple[float, float]:
        """Returns its seconds, and its CPU seconds."""
        before = usage(self.chat)
        await self.begin("refresh")
        await self.chat.until(lambda: not self.count(READING), "the refresh", PATIENCE)
        after = usage(self.chat)
        return after.time - before.time, after.cpu - before.cpu


def tell_replies(when: str, seconds: list[float]) -> None:
    middle, p95, most = median(seconds), quantiles(seconds, n=20, method="inclusive")[-1], max(seconds)
    print(f"  {len(seconds)} replies {when}, ms: median {middle * 1e3:.0f}, p95 {p95 * 1e3:.0f}, most {most * 1e3:.0f}")


async def measure(chat: Chat, site: Site, sample: float) -> None:
    bench = Bench(chat, site)
    await chat.start(strategy="hybrid", stream="off")
    embeds = chat.bot.environment["BACKSCROLL_EMBEDDINGS"] != "off"
    await bench.reply()
    await chat.until(lambda: not embeds or bench.count("SELECT count(*) FROM vectors"), "the embedding model")
    usual = [await bench.reply() for _ in range(USUAL)]

    rest = usage(chat)
    await bench.begin("add")
    during: list[float] = []
    while len(during) < 2 or bench.count(READING):
        during.append(await bench.reply())
    read, early = usage(chat), bench.count(EMBEDDED)
    ((pages, pieces),) = chat.bot.query(f"SELECT count(DISTINCT session), count(*) {PIECES}")
    seconds = read.time - rest.time
    if not pieces:
        sys.exit("no page could be read")
    print(f"{len(site.copies)} times: {pages:,} pages and {pieces:,} pieces, from {site.requests:,} requests")
    print(f"  found by keywords after {seconds:.0f} s: {pages / seconds:.1f} pages a second")

    later: list[float] = []
    while len(later) < 2 or (time.monotonic() < read.time + sample and bench.count(EMBEDDED) < pieces):
        later.append(await bench.reply())
    end, embedded = usage(chat), bench.count(EMBEDDED)
    tell_replies("before", usual)
    tell_replies("during the reading", during)
    tell_replies("after it", later)
    print(f"  memory, MB: {rest.megabytes:.0f} before, {bench.peak:.0f} at the peak")

    # The model's thread is the busiest after the reading. What the others use then goes to the replies.
    busiest = max(read.threads, key=lambda name: end.threads.get(name, 0) - read.threads[name])
    model = [at.threads.get(busiest, 0) if embeds else 0 for at in (rest, read, end)]
    a_reply = (end.cpu - read.cpu - (model[2] - model[1])) / len(later)
    reading = read.cpu - rest.cpu - (model[1] - model[0]) - a_reply * len(during)
    embedding = (model[2] - model[0]) * pieces / embedded if embedded else 0
    if rate := (embedded - early) / (end.time - read.time):
        print(f"  {rate:.0f} pieces embedded a second, so all in {pieces / rate / 60:.1f} minutes")
    print(f"  CPU, s: {reading:.1f} for the reading, and {embedding:.0f} for all embedding")
    print(f"  CPU for a reply afterwards: {a_reply * 1e3:.0f} ms", flush=True)

    chat.bot.environment["BACKSCROLL_EMBEDDINGS"] = "off"  # What is still to embed must not count as the refresh's.
    await chat.restart()
    await bench.reply()
    await asyncio.sleep(2)  # The work of a start ends.
    newest = bench.count(f"SELECT max(id) {PIECES}")
    for label, site.validators in (("with", True), ("without", False)):
        site.requests = 0
        seconds, cpu = await bench.refresh()
        shares = f"{cpu / reading:.1%} of the reading's, {cpu / (reading + embedding):.2%} with embedding"
        print(f"  a refresh {label} validators: {site.requests:,} requests in {seconds:.1f} s")
        print(f"    {cpu:.2f} s of CPU: {shares}", flush=True)
    if chat.bot.query(f"SELECT max(id), count(*) {PIECES}") != [(newest, pieces)]:
        sys.exit("a refresh of the unchanged site changed its pieces")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--sample", type=float, default=15)
    parser.add_argument("--embeddings", choices=["local", "off"], default="local")
    options = parser.parse_args()
    if not (options.folder / "index.html").is_file():
        parser.error(f"{options.folder} has no index.html")
    os.environ.setdefault("BACKSCROLL_BIN", str(Path(sys.executable).with_name("backscroll")))
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            async with FakeDiscord() as platform, FakeOpenAI() as model, Site(options.folder, size) as site:
                chat = Chat(Path(folder), platform, model)
                chat.bot.environment |= variables(options.embeddings) | {"BACKSCROLL_PRIVATE_HOSTS": "127.0.0.1"}
                try:
                    await measure(chat, site, options.sample)
                finally:
                    await chat.bot.kill()
                    print(chat.bot.log.read_text()[-2000:], end="", file=sys.stderr)


if __name__ == "__main__":
    asyncio.run(main())
