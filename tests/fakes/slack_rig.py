"""The Slack adapter, connected to the stand-in on one side and to a core that only takes notes on the other."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from adapters.slack import client
from adapters.slack.client import SlackPlatform
from bot.domain.commands import Answer
from bot.domain.places import parse_session
from bot.settings.environment import parse_config

from .fake_slack import FakeSlack


async def until(condition):
    async with asyncio.timeout(20):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


class Recorder:
    """Any method of `Events`, noted as (name, *arguments)."""

    def __init__(self):
        self.heard = []
        self.answer = Answer("Done.")
        self.before = None  # awaited with each call's name

    def __getattr__(self, name):
        async def note(*arguments):
            if self.before:
                await self.before(name)
            self.heard.append((name, *arguments))
            return self.answer if name == "command" else None

        return note

    def of(self, name):
        """The arguments of each call: a tuple if there are several."""
        return [call[1] if len(call) == 2 else call[1:] for call in self.heard if call[0] == name]


class Rig:
    def __init__(self, slack, **environment):
        self.slack, self.core = slack, Recorder()
        self.config = parse_config({**slack.environment(), **environment})
        self.platform = SlackPlatform(self.config, self.core)
        self.sender, self.reader = self.platform.sender, self.platform.reader
        self.general, self.random = slack.channel("general"), slack.channel("random")
        self.ada, self.mina, self.joon = slack.member("Ada", admin=True), slack.member("Mina"), slack.member("Joon")
        self.server, self.mention = f"slack:{slack.server}", f"<@{slack.bot.id}>"

    @asynccontextmanager
    async def running(self):
        task = asyncio.create_task(self.platform.run())
        try:
            await until(lambda: self.core.of("connected") or task.done())
            if task.done():
                task.result()
            yield self
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    def place(self, place):
        return parse_session(self.slack.session_id(place))

    def thread(self, channel=None):
        return self.slack.thread(self.slack.say(channel or self.general, self.ada, "Something new"))

    async def received(self, message):
        return (await until(lambda: [new for new in self.core.of("receive") if new.said.id == message.id]))[0]

    async def drained(self):
        """Waits until every envelope so far is acknowledged."""
        marker = self.slack.emit({"type": "nothing_known"})
        await until(lambda: any(e["payload"] is marker for e in self.slack.acknowledged) and not self.slack.unacked)


@pytest.fixture
async def slack(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.01)
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
async def rig(slack):
    async with Rig(slack).running() as rig:
        yield rig
