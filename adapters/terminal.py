"""The terminal as a platform: one member, who is always an admin."""

import asyncio
import re
import secrets
import sys
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from bot.concurrency.threads import in_daemon_thread
from bot.domain.audience import Audience, Membership
from bot.domain.commands import Answer, Call, command_words
from bot.domain.mentions import Mention
from bot.domain.messages import Author, Incoming, Said
from bot.domain.places import Place
from bot.domain.ports import Events, HistoryPage
from bot.domain.text.strings import printable, storable

_MARKUP = re.compile(r"\\([\\`*_~|\[\]<>])|\*\*")
_MENTION = re.compile(r'(?<![^\s,])([@#])(?!(?:everyone|here)\b)(?:"([^"<>|]+)"|([^\s,<>|]+))')  # `@id` or `@"an id"`


async def input_lines(prompt: str = "") -> AsyncIterator[str]:
    """Reads on a daemon thread, so that waiting for a key holds up neither background work nor the exit."""
    source = open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
    while True:
        if prompt and source.isatty():
            print(prompt, end="", file=sys.stderr, flush=True)
        if not (line := await in_daemon_thread(source.readline)):
            return
        yield line.rstrip("\n")


def typed_command(line: str) -> str | None:
    return command_words(re.sub(r"^\s*/", "!", line))


class TerminalPlatform:
    """It is its own sender and reader, since a terminal has no past to read, and only appends."""

    name = "terminal"
    connected = True
    edit_interval = 0.05
    edits_per_second = 1000.0

    def __init__(self, events: Events, place: Place, user: str) -> None:
        self.sender = self.reader = self
        self._events, self._place, self._user = events, place, Author(storable(user), storable(user))
        self._printed = self._progress = ""
        self._latest = 0.0
        self._live = sys.stdout.isatty()

    async def say(self, line: str) -> None:
        words = typed_command(line)
        if words is None:
            self._latest = max(time.time(), self._latest + 1e-6)
            said = Said(secrets.token_hex(6), self._user, line, self._latest)
            await self._events.receive(Incoming(self._place, said, True))
        elif answer := await self._command(words):
            self._print_answer(answer)

    async def _command(self, words: str) -> Answer | None:
        mentions = tuple(
            Mention("member" if found[1] == "@" else "channel", found[2] or found[3], found[0])
            for found in _MENTION.finditer(words)
        )
        call = Call(self._place, self._user, True, words, progress=self._show_progress, mentions=mentions)
        try:
            return await self._events.command(call)
        finally:
            await self._show_progress("")

    async def _show_progress(self, line: str) -> None:
        """Writes over the last line."""
        line = printable(line)
        if line != self._progress and sys.stderr.isatty():
            with suppress(OSError):
                print(f"\r{line.ljust(len(self._progress))}\r", end="", file=sys.stderr, flush=True)
            self._progress = line

    def end_reply(self) -> None:
        """A pipe gets only the final text, never a draft."""
        if self._printed:
            print("" if self._live else self._printed, flush=True)
        self._printed = ""

    def _print_answer(self, answer: Answer) -> None:
        print(printable(_MARKUP.sub(r"\1", "\n".join(filter(None, [answer.text, answer.announcement])))))
        for file in answer.files:
            if file.name.endswith(".txt"):
                print(printable(file.data.decode()), end="")
            else:
                (path := Path(mkdtemp(prefix="backscroll-"), file.name)).write_bytes(file.data)
                print(f"Saved {path}")
        sys.stdout.flush()

    def serves(self, server: str) -> bool:
        return server == self._place.server

    async def run(self) -> None:
        await asyncio.Event().wait()

    def split(self, text: str) -> list[str]:
        return [printable(text.strip())]

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        if request_id.startswith("notice:source:"):  # It comes by itself, so no turn's end would print it.
            print("\n" * (self._live and bool(self._printed)) + _MARKUP.sub(r"\1", text), flush=True)
        else:
            self.end_reply()
            await self.edit(place, "", text)
        return secrets.token_hex(6)

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        if self._live:
            new = text.removeprefix(self._printed) if text.startswith(self._printed) else f"\n{text}"
            print(new, end="", flush=True)
        self._printed = text
        return True

    async def delete(self, place: Place, post_id: str) -> None:
        """Printed text cannot be taken back."""

    async def find_posts(self, place: Place, request_id: str) -> list[str]:
        return []

    async def typing(self, place: Place, request_id: str, active: bool) -> None:
        """Shows nothing: the absent prompt already says that the bot is busy."""

    async def thread_start(self, place: Place, before_id: str, limit: int) -> list[Said]:
        return []

    async def latest(self, place: Place, limit: int) -> HistoryPage:
        return HistoryPage((), float("inf"))

    async def audiences(self, target: Place, channels: Collection[str]) -> Mapping[str, Audience]:
        return {}

    def known_members(self, server: str) -> Mapping[str, Membership]:
        return {self._user.id: Membership(is_admin=True)}

    async def members(self, server: str, ids: Collection[str], roles: Collection[str]) -> Mapping[str, Membership]:
        return self.known_members(server)

    def link(self, place: Place, message_id: str) -> None:
        return None
