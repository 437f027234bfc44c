"""Runs a small model on this machine's CPU, in a child process, so that it can neither stall nor crash the bot."""

import asyncio
import json
import logging
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from subprocess import PIPE
from typing import Any, TypeVar

from adapters.models.openai.client import ChatClient
from adapters.models.openai.faults import Fault
from adapters.models.openai.server import Server
from bot.domain.errors import InputError, ModelError
from bot.domain.model_calls import ChatMessage, Completion, Request
from bot.settings.environment import Config

log = logging.getLogger(__name__)
T = TypeVar("T")

_WINDOW, _MAX_WINDOW = 2_048, 8_192  # A CPU reads only some tens of tokens a second.
_REPLY_TOKENS, _BACKGROUND_TOKENS = 256, 512
_TEMPERATURE = 0.0
_MIN_TIMEOUT = 600  # The model is silent for many seconds while it reads the prompt.
# SmolLM2 often echoes a message, or denies having a memory, unless its answer is begun for it. This is never shown.
_PREFILL = ChatMessage("assistant", "Sure! I remember what you told me.")


class RepliesFirst:
    """Runs one call at a time. A reply interrupts background work, which starts again once no reply waits."""

    def __init__(self) -> None:
        self._replying, self._working = asyncio.Lock(), asyncio.Lock()
        self._replies = 0
        self._idle = asyncio.Event()
        self._work: asyncio.Task[Any] | None = None

    async def reply(self, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        self._replies += 1
        self._idle.clear()
        if self._work:
            self._work.cancel()
        try:
            async with self._replying:
                return await call()
        finally:
            self._replies -= 1
            if not self._replies:
                self._idle.set()

    async def background(self, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async with self._working:
            while True:
                while self._replies:
                    await self._idle.wait()
                self._work = work = asyncio.create_task(call())
                try:
                    await asyncio.wait([work])
                finally:
                    self._work = None
                    work.cancel()
                if not work.cancelled():
                    return work.result()


class EmbeddedModel:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._window = min(config.context_window or _WINDOW, _MAX_WINDOW)
        self._priority = RepliesFirst()
        self._starting: asyncio.Task[ChatClient] | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._client: ChatClient | None = None

    async def prepare(self) -> ChatClient:
        """Starts the model unless it is running."""
        if self._client and self._process and self._process.returncode is None:
            return self._client
        if self._starting is None or self._starting.done():
            self._starting = asyncio.create_task(self._start())
            # Taking the error keeps asyncio from logging it when nobody waits.
            self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._starting)

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        cap = _BACKGROUND_TOKENS if request.background else _REPLY_TOKENS
        is_chat = not (request.background or request.json_schema)
        needs_prefill = is_chat and "smollm2" in self._config.embedded_model.lower()
        bounded = replace(
            request,
            max_tokens=min(request.max_tokens or cap, cap),
            temperature=_TEMPERATURE if request.temperature is None else request.temperature,
        )

        async def call() -> Completion:
            try:
                client = await self.prepare()
            except (InputError, ModelError) as error:
                log.error("%s", error)
                raise ModelError("the embedded model could not be started; the bot's log says why") from None
            # Only in a stream does the server notice at once that a call was cancelled.
            listener = on_text or (lambda _: None)
            if needs_prefill:
                with suppress(Fault):  # The model may find nothing to add.
                    return await client.ask(replace(bounded, messages=(*request.messages, _PREFILL)), listener)
            return await client.complete(bounded, listener)

        return await (self._priority.background(call) if request.background else self._priority.reply(call))

    def context_window(self, model: str) -> int:
        return self._window

    def takes_images(self, model: str) -> bool:
        return False

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await self._stop()

    async def _start(self) -> ChatClient:
        await self._stop()
        config = self._config
        context = self._window * 2  # The model's vocabulary is smaller than the one that prompts are counted with.
        runtime = "adapters.models.embedded.runtime"
        command = [sys.executable, "-P", "-m", runtime, config.embedded_model, str(config.cache), str(context)]
        # Without a session of its own, Ctrl-C would end the process before the bot has finished its replies.
        process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, start_new_session=True)
        self._process = process
        assert process.stdout
        report = json.loads(await process.stdout.readline() or "{}")
        if "url" not in report:
            crashed = "the embedded model crashed while starting; it needs 1 GB of free memory and a whole model file"
            raise (InputError if report.get("bad_input") else ModelError)(report.get("error", crashed))
        client = ChatClient(Server(report["url"], report["key"], max(config.model_timeout, _MIN_TIMEOUT)), config)
        await client.prepare()
        self._client = client
        return client

    async def _stop(self) -> None:
        client, process, self._client, self._process = self._client, self._process, None, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate(b"")
        if client:
            await client.close()
