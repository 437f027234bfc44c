"""The terminal, with the part of `AdapterRig` that needs no server."""

import asyncio
import sys
from contextlib import asynccontextmanager, redirect_stdout
from io import StringIO

from adapters.terminal import TerminalPlatform
from bot.domain.places import parse_session

from .adapter_rig import Recorder


class TerminalRig:
    def __init__(self):
        self.core, place = Recorder(), parse_session("default")
        self.seen, self.server = self.core.seen, place.server
        self.platform = TerminalPlatform(self.core, place, "Mina")
        self.sender, self.reader = self.platform.sender, self.platform.reader
        self._output = StringIO()

    @classmethod
    @asynccontextmanager
    async def open(cls, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", StringIO())  # a pipe, even under `pytest -s`
            rig = cls()
        yield rig
        await rig.stop()

    async def start(self):
        self.task = asyncio.create_task(self.platform.run())

    async def stop(self):
        self.task.cancel()
        await asyncio.wait([self.task])

    async def ask(self, text):
        await self.platform.say(text)
        return self.seen["receive"][-1]

    async def type_command(self, words):
        with redirect_stdout(self._output):
            await self.platform.say(f"!memory {words}")

    def shown(self):
        with redirect_stdout(self._output):
            self.platform.end_reply()
        return self._output.getvalue().splitlines()
