"""The `rig` fixture: the Discord adapter in this process, between the fake Discord and a core that takes notes."""

import asyncio
import time
from collections import defaultdict

import pytest_asyncio
from discord.gateway import DiscordWebSocket
from discord.http import Route

from adapters.discord import connection
from adapters.discord.client import DiscordPlatform
from bot.domain.commands import Answer
from bot.domain.places import Place
from bot.settings.environment import parse_config

from .fake_discord import FakeDiscord


class Recorder:
    """Implements `Events`. `seen[name]` holds the arguments of each call."""

    def __init__(self):
        self.seen, self.order = defaultdict(list), []
        self.answer = Answer("Done, as asked.")
        self.before = None  # an async function of the event's name

    def __getattr__(self, name):
        async def record(*arguments):
            if self.before:
                await self.before(name)
            self.seen[name].append(arguments[0] if len(arguments) == 1 else arguments)
            self.order.append(name)
            return self.answer if name == "command" else None

        return record


class Rig:
    def __init__(self, fake):
        self.fake, self.core, self.task = fake, Recorder(), None
        self.seen = self.core.seen
        self.general, self.random = fake.channel("general"), fake.channel("random")
        self.ada, self.mina, self.joon = fake.member("Ada", admin=True), fake.member("Mina"), fake.member("Joon")

    def config(self, **environment):
        return parse_config(self.fake.environment() | environment)

    def launch(self, **environment):
        self.platform = DiscordPlatform(self.config(**environment), self.core)
        self.sender, self.reader = self.platform.sender, self.platform.reader
        self.task = asyncio.create_task(self.platform.run())
        return self.task

    async def start(self, **environment):
        sessions = len(self.seen["connected"])
        self.launch(**environment)
        await self.until(lambda: len(self.seen["connected"]) > sessions)
        if self.platform.serves("discord:dm:1"):
            await self.until(lambda: self.fake.commands_ready)

    async def stop(self):
        if self.task:
            self.task.cancel()
            await asyncio.gather(self.task, return_exceptions=True)

    async def until(self, condition):
        deadline = time.monotonic() + 15
        while not (result := condition()):
            if self.task.done():
                self.task.result()
            assert time.monotonic() < deadline, f"timed out; refused: {self.fake.refused}"
            await asyncio.sleep(0.005)
        return result

    def place(self, place, private=False):
        return Place(self.fake.session_id(place), place.parent and self.fake.session_id(place.parent), private)

    async def received(self, message):
        return await self.until(lambda: next((i for i in self.seen["receive"] if i.said.id == message.id), None))

    async def flush(self, place=None):
        """Waits until all that was sent in a channel has been handled."""
        marker = self.fake.say(place or self.general, self.joon, "marker", "bot")
        self.seen["receive"].remove(await self.received(marker))
        self.core.order.pop()
        marker.deleted = True

    async def posted(self, count=1):
        await self.until(lambda: sum(bool(post.text or post.files) for post in self.fake.posts) >= count)
        return self.fake.posts


@pytest_asyncio.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(connection, "IDENTIFY_SECONDS", 0)
    monkeypatch.setattr(connection, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(Route, "BASE", Route.BASE)  # so that both are put back
    monkeypatch.setattr(DiscordWebSocket, "DEFAULT_GATEWAY", DiscordWebSocket.DEFAULT_GATEWAY)
    async with FakeDiscord() as fake:
        rig = Rig(fake)
        yield rig
        await rig.stop()


@pytest_asyncio.fixture
async def live(rig):
    await rig.start()
    return rig
