"""The Slack adapter in this process, between the fake Slack and a core that only takes notes."""

import asyncio
from contextlib import asynccontextmanager, contextmanager, suppress

from adapters.slack import client
from adapters.slack.client import SlackPlatform
from bot.domain.places import parse_session
from bot.settings.environment import parse_config

from .adapter_rig import AdapterRig
from .fake_slack import FakeSlack


@asynccontextmanager
async def fake_slack(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.01)
    async with FakeSlack() as slack:
        yield slack


class SlackRig(AdapterRig):
    adapter, token_variable, secrets = SlackPlatform, "SLACK_BOT_TOKEN", ("xoxb-", "xapp-")
    start_logged = "Connected to Slack"
    pings = "@everyone @here <!channel> <!here|here> <@U123> <@W1|x> <!subteam^S1>"

    def __init__(self, slack, **environment):
        super().__init__(slack)
        self.slack, self.mention, self._environment = slack, f"<@{slack.bot.id}>", environment
        self.config = parse_config(slack.environment() | environment)
        self.build(**environment)

    @classmethod
    @asynccontextmanager
    async def open(cls, monkeypatch):
        async with fake_slack(monkeypatch) as slack:
            yield (rig := cls(slack))
            await rig.stop()

    @asynccontextmanager
    async def running(self):
        """For tests that need several processes on one workspace. It raises what ended the adapter."""
        try:
            await self.start(**self._environment)
            yield self
        finally:
            self.task.cancel()
            with suppress(asyncio.CancelledError):
                await self.task

    def place(self, place):
        return parse_session(self.slack.session_id(place))

    async def flush(self):
        """Waits until every envelope so far is acknowledged."""
        slack, marker = self.slack, self.slack.emit({"type": "nothing_known"})
        await self.until(lambda: any(e["payload"] is marker for e in slack.acknowledged) and not slack.unacked)

    def throttle(self, posts):
        self.slack.faults["chat.postMessage"] = [429] * posts

    @contextmanager
    def losing_an_answer(self):
        self.slack.faults["chat.postMessage"] = ["drop"]
        before = len(self.slack.called("chat.postMessage"))
        yield
        assert len(self.slack.called("chat.postMessage")) == before + 1, "Slack would show a second try as a post"

    def bar_posting(self, channel):
        self.slack.faults["chat.postMessage"] = ["restricted_action"]

    def make_private(self, channel, readers):
        channel.readers = readers

    def delete_channel(self, channel):
        self.slack.emit({"type": "channel_deleted", "channel": channel.id})

    def send_unknown_event(self, text):
        self.slack.emit({"type": "unheard_of", "text": text})
