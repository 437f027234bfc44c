"""An admin who talks to the real executable: on a stand-in for Discord or Slack, or at the terminal."""

import asyncio
import re
import time
from abc import ABC, abstractmethod
from asyncio.subprocess import PIPE
from collections.abc import Callable, Sequence
from contextlib import suppress

from benchmarks.features.measure import PATIENCE, Cost, WrongAnswerError, at_rest
from bot.domain.messages import Entry
from bot.domain.places import Place
from tests.fakes import world
from tests.fakes.driver import Chat
from tests.fakes.fake_slack import FakeSlack

_REFUSAL = re.compile(r"^(?:That did not work|Sorry,|I found no|I could not|I have no ).*", re.MULTILINE)


class Talk(ABC):
    """The admin is the history's busiest member, and speaks in its busiest channel."""

    def __init__(self, chat: Chat, home: Place, admin: str) -> None:
        self.chat, self.home, self.admin = chat, home, admin
        self.changed = asyncio.Event()

    @property
    def pid(self) -> int:
        assert self.chat.bot.process
        return self.chat.bot.process.pid

    async def start(self) -> Cost:
        """The wall time ends when a command is answered, and the CPU when the process is at rest."""
        began = time.perf_counter()
        await self.launch()
        await self.command("memory help", "/memory ask")
        return Cost(time.perf_counter() - began, await at_rest(self.pid))

    async def expect(self, pattern: str, send: Callable[[], object]) -> re.Match[str]:
        """Sends something, and waits until the bot's output since then shows that it worked."""
        output = self.follow()
        send()
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                while True:
                    text = output()
                    if found := re.search(pattern, _REFUSAL.sub("", text)):  # A refusal may repeat the words.
                        return found
                    if _REFUSAL.search(text):
                        break
                    self.changed.clear()
                    await self.changed.wait()
        raise WrongAnswerError(f"expected {pattern!r}, and got {output()[:300]!r}")

    async def command(self, words: str, pattern: str, **options: str | bool) -> re.Match[str]:
        return await self.expect(pattern, lambda: self.send_command(*words.split(), options={**options}))

    async def ask(self, text: str) -> None:
        await self.expect(r"ack\d+z", lambda: self.send(text))

    @abstractmethod
    async def launch(self) -> None: ...

    @abstractmethod
    async def go(self, channel: str = "", past: Sequence[Entry] = ()) -> None:
        """Moves to a new channel that has this past, or without a name back to the busiest."""

    @abstractmethod
    def follow(self) -> Callable[[], str]:
        """Returns a function that gives what the bot has said since this call."""

    @abstractmethod
    def send(self, text: str) -> None: ...

    @abstractmethod
    def send_command(self, *words: str, options: world.Options) -> None: ...

    @abstractmethod
    def mention(self, member: str) -> str: ...


class PlatformTalk(Talk):
    said: world.Message  # A step leaves a member's message here for the next.

    def __init__(self, chat: Chat, home: Place, admin: str) -> None:
        super().__init__(chat, home, admin)
        self.platform = chat.platform
        self.place, self.member = self.platform.places[home.root_id], self.platform.members[admin]
        self.member.admin = True
        self.platform.watchers.append(lambda _: self.changed.set())

    async def launch(self) -> None:
        await self.chat.start()
        await self.chat.until(lambda: self.platform.commands_ready, "the commands to be registered")

    async def go(self, channel: str = "", past: Sequence[Entry] = ()) -> None:
        self.place = self.platform.channel(channel) if channel else self.platform.places[self.home.root_id]
        for entry in past:
            self.platform.past(self.place, self.chat.joon, entry.said.text, time.time() - entry.said.time)

    def follow(self) -> Callable[[], str]:
        start = len(self.platform.posts)
        return lambda: world.shown(self.platform.posts[start:])

    def send(self, text: str) -> None:
        self.chat.say(self.place, text, by=self.member)

    def send_command(self, *words: str, options: world.Options) -> None:
        if "question" in options and self.platform.name == "slack":
            options = {"text": f"{options['question']} | {options['text']}"}
        self.platform.command(self.place, self.member, words[1], options, words[0])

    def mention(self, member: str) -> str:
        return f"<@{member}>"

    def link(self, message: world.Message) -> str:
        if isinstance(self.platform, FakeSlack):
            return self.platform.pasted(message)
        return f"https://discord.com/channels/{self.platform.server}{self.platform.link(message)}"


class TerminalTalk(Talk):
    def __init__(self, chat: Chat, home: Place, admin: str) -> None:
        super().__init__(chat, home, admin)
        self._session, self._lines = home.session, list[str]()

    async def launch(self) -> None:
        bot = self.chat.bot
        words = ("chat", "--session", self._session, "--user", self.admin)
        with bot.log.open("ab") as log:
            bot.process = await asyncio.create_subprocess_exec(
                bot.executable, *words, cwd=bot.folder, env=bot.environment, stdin=PIPE, stdout=PIPE, stderr=log,
                start_new_session=True, limit=1 << 24,
            )  # fmt: skip
        assert bot.process.stdout
        self._reading = asyncio.create_task(self._read(bot.process.stdout))

    async def _read(self, output: asyncio.StreamReader) -> None:
        while data := await output.read(1 << 24):
            self._lines.append(data.decode(errors="replace"))
            self.changed.set()

    async def go(self, channel: str = "", past: Sequence[Entry] = ()) -> None:
        await self.chat.bot.stop()
        self._session = channel or self.home.session
        await self.start()

    def follow(self) -> Callable[[], str]:
        self._lines.clear()
        return lambda: "".join(self._lines)

    def send(self, text: str) -> None:
        assert self.chat.bot.process and self.chat.bot.process.stdin
        self.chat.bot.process.stdin.write(f"{text}\n".encode())

    def send_command(self, *words: str, options: world.Options) -> None:
        values = [name if value is True else str(value) for name, value in options.items()]
        self.send(f"/{' '.join(words)} {(' | ' if 'question' in options else ' ').join(values)}")

    def mention(self, member: str) -> str:
        return f'@"{member}"'
