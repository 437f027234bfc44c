"""Turns a history file into a server on a stand-in, and gives its database vectors that are computed only once."""

import html
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import count, cycle
from pathlib import Path

from adapters.importers.history import check
from bot.app import open_app
from bot.domain.messages import Entry
from bot.domain.places import Place
from bot.import_export import history_line
from bot.memory.search.vectors import quantised
from bot.settings.environment import parse_config
from tests.fakes import world
from tests.fakes.fake_site import FakeSite, page

_BATCH = 512
_RECENT = 300  # A period covers so many messages, and `learn` reads as many.
_PAGES = 10


def read(path: Path) -> list[Entry]:
    """Returns the members' messages in the order of time, as those of one terminal server."""

    def local(session: str) -> str:
        return f"terminal:local:{session.split(':', 2)[2].replace(':', '-')}"

    entries = [one for one in check(path).entries() if not (one.note or one.said.author.is_self)]
    entries.sort(key=lambda one: one.said.time)
    shift = time.time() - 600 - entries[-1].said.time  # The history ends ten minutes ago.
    places = {one: Place(local(one.session), one.parent and local(one.parent)) for one in {e.place for e in entries}}
    return [Entry(places[one.place], replace(one.said, time=one.said.time + shift)) for one in entries]


class Inputs:
    """What the features are given. Each reading of a property gives a new value, so that no cache can answer."""

    def __init__(self, entries: Sequence[Entry], small: Sequence[Entry], site: str, runs: int) -> None:
        self.size, self.site, self.runs, self.past = len(entries), site, runs, small[-_RECENT:]
        self.home = Counter(one.place for one in entries if not one.place.parent).most_common(1)[0][0]
        self.channels = sorted({one.place.channel for one in entries})
        self.busiest, self.other = (id for id, _ in Counter(one.said.author.id for one in entries).most_common(2))
        self.period = f"{(time.time() - self.past[0].said.time) / 60:.0f} minutes"
        self.number = self.asked = ""  # A step leaves these for the next.
        sentences = (found for one in small for found in re.findall(r"[A-Z][\w ,'-]{25,150}\?", one.said.text))
        self._questions, self._serial = cycle(dict.fromkeys(sentences)), count()

    @property
    def question(self) -> str:
        return str(next(self._questions))

    @property
    def topic(self) -> str:
        return " ".join(sorted(re.findall(r"\w+", self.question), key=len)[-3:])

    @property
    def channel(self) -> str:
        return f"new-{next(self._serial)}"


def publish(entries: Sequence[Entry], site: FakeSite) -> str:
    """Makes a small manual of the longest messages, and returns its address."""
    texts = sorted((html.escape(one.said.text[:1000]) for one in entries), key=len)[-_PAGES * 5 :]
    paths = ("/", *(f"/{number}" for number in range(1, _PAGES)))
    for number, path in enumerate(paths):
        sections = {f"Part{part}": text for part, text in enumerate(texts[number::_PAGES])}
        site.pages[path] = page(f"Page {number}", sections, paths)
    return f"{site.url}/"


def on_platform(entries: Sequence[Entry], platform: world.Platform) -> Iterator[Entry]:
    """Puts each message in the stand-in's past, and yields it with the ids that it has there."""
    member, channel = cache(platform.member), cache(lambda session: platform.channel(session.rpartition(":")[2]))
    threads, ids = dict[str, world.Place](), dict[tuple[str, str | None], str]()
    for entry in entries:
        said, session, home = entry.said, entry.place.session, channel(entry.place.channel)
        author = member(said.author.name)
        message = platform.past(threads.get(session, home), author, said.text, time.time() - said.time)
        if entry.place.parent and session not in threads:
            threads[session] = platform.thread(message)
            threads[session].archived = True
        place = Place(platform.session_id(home))
        place = Place(platform.session_id(threads[session]), place.session) if entry.place.parent else place
        ids[session, said.id] = message.id
        said = replace(said, author=replace(said.author, id=author.id), reply_to=ids.get((session, said.reply_to)))
        yield Entry(place, replace(said, id=message.id))


def write(entries: Sequence[Entry], path: Path) -> Path:
    path.write_text("".join(f"{history_line(entry)}\n" for entry in entries), encoding="utf-8")
    return path


async def embed(environment: dict[str, str], kept: Path) -> None:
    """Does what the bot would do in the background, and keeps each text's vector in a file for the next run."""
    async with open_app(parse_config(environment)) as app:
        store, embedder = app.core.store, app.core.embedder
        if not embedder:
            return
        with closing(sqlite3.connect(kept, timeout=60)) as file:
            file.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
            sql = "SELECT vector FROM vectors WHERE text = ?"
            for pool in {place.pool for place in await store.sessions.all()}:
                while texts := (await store.search.unembedded(pool, embedder.name, _BATCH))[0]:
                    if new := [text for text in {*texts.values()} if not file.execute(sql, [text]).fetchone()]:
                        assert await embedder.load(), embedder.problem
                        rows = zip(new, (row.tobytes() for row in quantised(await embedder.embed(new))), strict=True)
                        with file:
                            file.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                    vectors = {id: file.execute(sql, [text]).fetchone()[0] for id, text in texts.items()}
                    await store.search.add_vectors(Place(pool).server, pool, embedder.name, vectors)
