"""The longest that other members wait while the real core takes the worst messages and answers."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

from adapters.slack import markdown
from adapters.terminal import TerminalPlatform
from benchmarks.text_cost.readers import ANSWER, FILE, MINA, PLACE, TYPED
from benchmarks.text_cost.shapes import Shape
from bot.background.worker import drain
from bot.compare.stand_ins import DryRun, Relay
from bot.core import Core
from bot.domain.commands import Call
from bot.domain.messages import Attachment, Count, Incoming, Said
from bot.domain.model_calls import Completion, Request
from bot.domain.places import Place
from bot.forgetting.erase import scrub
from bot.service import Service
from bot.settings.environment import parse_config
from storage.engine.migrate import migrate
from storage.engine.sqlite.database import Sqlite, SqliteTx
from storage.store import Store

_TICK = 0.001  # seconds


@dataclass(slots=True)
class Stall:
    """The longest of each, in seconds."""

    loop: float = 0.0
    writer: float = 0.0  # one transaction on SQLite's writer thread


class _TimedWrites(Sqlite):
    stall = Stall()

    def _commit_waiting(self, tx: SqliteTx) -> None:
        start = time.thread_time()
        super()._commit_waiting(tx)
        self.stall.writer = max(self.stall.writer, time.thread_time() - start)


@dataclass(slots=True)
class _Model(Relay):
    answer: str = "Noted."

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        await asyncio.sleep(2 * _TICK)  # as a real call does, it lets the loop run
        return await self.model.complete(request) if request.background else Completion(self.answer)


class _Platform(TerminalPlatform):
    """Prepares posts as Slack's sender does, which costs more than Discord's."""

    def split(self, text: str) -> list[str]:
        return markdown.split(text)

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        if text.startswith("Sorry"):  # a quick failure must not pass for a quick reply
            raise SystemExit(text)
        await asyncio.to_thread(markdown.content, text)
        return f"{request_id}.{part}"


class _Chat:
    def __init__(self, app: Service, model: _Model) -> None:
        self.app, self._model, self._ids = app, model, map(str, count())

    async def say(self, text: str, file: bytes = b"", answer: str = "Noted.") -> Said:
        async def read() -> bytes:
            return file

        files = (Attachment("a.txt", "text/plain", len(file), read),) if file else ()
        said, self._model.answer = Said(next(self._ids), MINA, text, time.time(), attachments=files), answer
        await self.app.receive(Incoming(PLACE, said, addressed=True))
        await self.app.idle()
        return said

    async def command(self, words: str) -> None:
        await self.app.command(Call(PLACE, MINA, True, words))

    async def delete(self, said: Said) -> None:
        await self.app.deleted(PLACE, [said.id])
        await scrub(self.app.core)


@asynccontextmanager
async def _open_chat(count_tokens: Count) -> AsyncIterator[tuple[_Chat, _TimedWrites]]:
    with tempfile.TemporaryDirectory() as folder:
        config = parse_config({"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "BACKSCROLL_DEFAULT_MEMBER_RATE": "off"})
        database = await _TimedWrites.open(f"{folder}/memory.db")
        try:
            await migrate(database)
            model = _Model(DryRun(lambda _: 2_000_000))  # with a window that no message is too long for
            app = Service(Core(config, Store(database), model, None, count_tokens, lambda edges: None))
            app.core.platforms["terminal"] = _Platform(app, PLACE, MINA.name)
            yield _Chat(app, model), database
            await app.stop(5)
        finally:
            await database.close()


async def stalls(shape: Shape, count_tokens: Count) -> dict[str, Stall]:
    """By step, in a new database."""
    typed, file, answer = TYPED.text(shape), FILE.text(shape).encode()[: FILE.file_bytes], ANSWER.text(shape)
    found: dict[str, Stall] = {}
    async with _open_chat(count_tokens) as (chat, database):

        async def step(name: str, action: Awaitable[Any]) -> Any:
            stall = database.stall = found.setdefault(name, Stall())
            ticking = asyncio.create_task(_tick(stall))
            await asyncio.sleep(0)
            result = await action
            await asyncio.sleep(2 * _TICK)
            ticking.cancel()
            return result

        await chat.say("Hello")
        said = await step("a message with a file", chat.say(f"needle {typed[7:]}", file))
        await step("an answer", chat.say("Say more", answer=answer))
        await step("summaries and facts", drain(chat.app.core, PLACE.server, ["summary", "facts"]))
        await step("recalling them", chat.say("What about the needle?"))
        for words in ("why", "prompt", "search needle", f"search {typed}", "export"):
            await step("commands", chat.command(words))
        await chat.command("strategy graph")
        await step("recalling them", chat.say("What about the needle?"))
        await step("summaries and facts", drain(chat.app.core, PLACE.server, ["facts"]))
        await step("deleting the message", chat.delete(said))
    return found


async def _tick(stall: Stall) -> None:
    """A gap counts only as far as this process was running, so that other programs add nothing to it."""
    while True:
        wall, cpu = time.perf_counter(), time.process_time()
        await asyncio.sleep(_TICK)
        stall.loop = max(stall.loop, min(time.perf_counter() - wall, time.process_time() - cpu))
