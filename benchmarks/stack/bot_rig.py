"""The real app on a real database, behind a platform that only notes when each reply is posted."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from adapters.models import prepare
from adapters.terminal import TerminalPlatform
from benchmarks.stack import protocol
from bot.app import open_app
from bot.domain import notices
from bot.domain.messages import Author, Incoming, Said
from bot.domain.places import Place
from bot.service import Service
from bot.settings.environment import parse_config

MINA = Author("1", "Mina")


class Desk(TerminalPlatform):
    def __init__(self, app: Service) -> None:
        super().__init__(app, Place("terminal:benchmark:chat"), MINA.name)
        self.app, self._ids = app, count(time.time_ns())  # a database may be opened again
        self._waiting: dict[str, asyncio.Future[None]] = {}

    async def ask(self, place: Place, text: str) -> None:
        """Returns once the reply is posted."""
        said = Said(f"live{next(self._ids)}", MINA, text, time.time())
        posted = self._waiting[said.id] = asyncio.get_running_loop().create_future()
        await self.app.receive(Incoming(place, said, addressed=True))
        await posted

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        posted = self._waiting.pop(request_id)
        if text.startswith(("Sorry", notices.BUSY)):  # a quick failure must not pass for a quick reply
            posted.set_exception(RuntimeError(text))
        else:
            posted.set_result(None)
        return f"post-{request_id}"


@asynccontextmanager
async def open_desk(url: str, strategy: str, **settings: str) -> AsyncIterator[Desk]:
    """`settings` are variables without their prefix."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {
            "DATABASE": f"{folder}/memory.db",
            "MODEL": protocol.REPLY_MODEL,
            "BACKGROUND_MODEL": protocol.BACKGROUND_MODEL,
            "EMBEDDINGS": {"hybrid": "local", "vector": "openai"}.get(strategy, "off"),
            "DEFAULT_STRATEGY": strategy,
            "DEFAULT_K": str(protocol.K),
            "DEFAULT_TOKENS": str(protocol.TOKENS),
            "DEFAULT_STREAM": "off",  # as the others
            "DEFAULT_MEMBER_RATE": "off",
            **settings,
        }
        config = parse_config({"OPENAI_BASE_URL": url, **{f"BACKSCROLL_{k}": v for k, v in variables.items()}})
        async with open_app(config, wait_for_tokenizer=True) as app:
            await prepare(app.core.model)
            desk = app.core.platforms["terminal"] = Desk(app)
            yield desk
            await app.stop(5)
