"""An adapter in this process, between its platform's stand-in and a core that only takes notes."""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict

from bot.domain.commands import Answer
from bot.settings.environment import parse_config


async def until(condition):
    async with asyncio.timeout(20):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


class Recorder:
    """Implements `Events`. `seen[name]` holds the arguments of each call: a tuple if there are several."""

    def __init__(self):
        self.seen, self.order = defaultdict(list), []
        self.answer, self.can_store = Answer("Done, as asked."), True
        self.refusal = None  # the answer to a call that only checks the caller's rights
        self.before = None  # awaited with each call's name

    def __getattr__(self, name):
        async def record(*arguments):
            if self.before:
                await self.before(name)
            self.seen[name].append(arguments[0] if len(arguments) == 1 else arguments)
            self.order.append(name)
            return (self.refusal if arguments[0].check_only else self.answer) if name == "command" else None

        return record

    # From Python 3.12 on, `isinstance` does not find a protocol's methods through `__getattr__`.

    async def reacted(self, place, message_id, reaction, *, added):
        await self.__getattr__("reacted")(place, message_id, reaction, added)

    async def reactions_cleared(self, *arguments):
        await self.__getattr__("reactions_cleared")(*arguments)

    async def post_deleted_by(self, *arguments):
        await self.__getattr__("post_deleted_by")(*arguments)


class AdapterRig(ABC):
    """A subclass in `RIGS` of tests/adapters/contract/conftest.py puts a platform through the contract."""

    adapter: type  # takes the config and the core
    token_variable: str
    secrets: tuple[str, ...]  # what no log may show
    start_logged: str  # words that a start puts in the log
    pings: str  # text that would ping people if it were sent as it is

    def __init__(self, fake):
        self.fake, self.core, self.task = fake, Recorder(), None
        self.seen = self.core.seen
        self.general, self.random = fake.channel("general"), fake.channel("random")
        self.ada, self.mina, self.joon = fake.member("Ada", admin=True), fake.member("Mina"), fake.member("Joon")
        self.server = f"{fake.name}:{fake.server}"

    @classmethod
    @abstractmethod
    def open(cls, monkeypatch):
        """An async context manager that gives a rig on a new stand-in, not yet started, and stops it at the end."""

    @abstractmethod
    def place(self, place):
        """The core's place for one of the stand-in's."""

    @abstractmethod
    async def flush(self):
        """Waits until all that was sent in `general` and its threads has been handled."""

    @abstractmethod
    def throttle(self, posts):
        """So many tries to post meet a rate limit."""

    @abstractmethod
    def losing_an_answer(self):
        """A context manager in which one post goes up, but the connection drops before the answer."""

    @abstractmethod
    def bar_posting(self, channel): ...

    @abstractmethod
    def make_private(self, channel, readers): ...

    @abstractmethod
    def delete_channel(self, channel): ...

    @abstractmethod
    def send_unknown_event(self, text): ...

    def build(self, **environment):
        self.platform = self.adapter(parse_config(self.fake.environment() | environment), self.core)
        self.sender, self.reader = self.platform.sender, self.platform.reader

    def launch(self, **environment):
        self.build(**environment)
        self.task = asyncio.create_task(self.platform.run())
        return self.task

    async def start(self, **environment):
        sessions = len(self.seen["connected"])
        self.launch(**environment)
        await self.until(lambda: len(self.seen["connected"]) > sessions)

    async def stop(self):
        if self.task:
            self.task.cancel()
            await asyncio.wait([self.task])
            if not self.task.cancelled():
                self.task.exception()

    async def until(self, condition):
        """Raises what ended the adapter, if something has."""
        try:
            return await until(lambda: condition() or (self.task.done() and self.task.result()))
        except TimeoutError:
            raise AssertionError(f"timed out; refused: {self.fake.refused}") from None

    def thread(self, channel=None):
        return self.fake.thread(self.fake.say(channel or self.general, self.ada, "Something new"))

    async def received(self, message):
        return await self.until(lambda: next((i for i in self.seen["receive"] if i.said.id == message.id), None))

    async def posted(self, count=1):
        await self.until(lambda: sum(bool(post.text or post.files) for post in self.fake.posts) >= count)
        return self.fake.posts

    # What the terminal's rig has too

    async def ask(self, text):
        """Mina addresses the bot. Returns what the core got."""
        return await self.received(self.fake.say(self.general, self.mina, text, "bot"))

    async def type_command(self, words):
        self.fake.say(self.general, self.mina, f"!memory {words}", "bot")
        await self.posted()

    def shown(self):
        return [post.text for post in self.fake.posts if not post.deleted]
