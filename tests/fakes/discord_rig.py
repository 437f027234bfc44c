"""The Discord adapter in this process, between the fake Discord and a core that only takes notes."""

from contextlib import asynccontextmanager, contextmanager

from discord.gateway import DiscordWebSocket
from discord.http import Route

from adapters.discord import connection
from adapters.discord.client import DiscordPlatform
from bot.domain.places import Place
from bot.settings.environment import parse_config

from .adapter_rig import AdapterRig
from .fake_discord import SEND_MESSAGES, TOKEN, FakeDiscord


class DiscordRig(AdapterRig):
    adapter, token_variable, secrets = DiscordPlatform, "DISCORD_TOKEN", (TOKEN,)
    start_logged = "Connected to Discord, in 1 server"
    pings = "@everyone @here <@12345> <@&67890>"

    @classmethod
    @asynccontextmanager
    async def open(cls, monkeypatch):
        monkeypatch.setattr(connection, "IDENTIFY_SECONDS", 0)
        monkeypatch.setattr(connection, "FIRST_PAUSE", 0.01)
        monkeypatch.setattr(Route, "BASE", Route.BASE)  # so that both are put back
        monkeypatch.setattr(DiscordWebSocket, "DEFAULT_GATEWAY", DiscordWebSocket.DEFAULT_GATEWAY)
        async with FakeDiscord() as fake:
            yield (rig := cls(fake))
            await rig.stop()

    def config(self, **environment):
        return parse_config(self.fake.environment() | environment)

    async def start(self, **environment):
        await super().start(**environment)
        if self.platform.serves("discord:dm:1"):
            await self.until(lambda: self.fake.commands_ready)

    def place(self, place, private=False):
        return Place(self.fake.session_id(place), place.parent and self.fake.session_id(place.parent), private)

    async def flush(self, place=None):
        """Waits until all that was sent in a channel has been handled."""
        marker = self.fake.say(place or self.general, self.joon, "marker", "bot")
        self.seen["receive"].remove(await self.received(marker))
        self.core.order.pop()
        marker.deleted = True

    def throttle(self, posts):
        self.fake.throttled = posts

    @contextmanager
    def losing_an_answer(self):
        self.fake.lost_answers = 1
        yield

    def bar_posting(self, channel):
        self.fake.deny_bot(channel, SEND_MESSAGES)

    def make_private(self, channel, readers):
        self.fake.set_readers(channel, readers)

    def delete_channel(self, channel):
        self.fake.delete_place(channel)

    def send_unknown_event(self, text):
        self.fake.dispatch("UNHEARD_OF", {"content": text})
