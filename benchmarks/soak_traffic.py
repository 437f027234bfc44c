"""The soak test's members: they talk in every session, and now and then edit, delete or give a command."""

import asyncio
import random
from collections import Counter
from itertools import accumulate, cycle

from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import MARK, FakeOpenAI
from tests.fakes.fake_slack import FakeSlack
from tests.fakes.world import Member, Message, Options, Place, Platform

AT_ONCE = 32
MAX_WAIT_SECONDS = 300  # seconds for a reply
SESSIONS_A_SERVER, SESSIONS_A_CHANNEL, MEMBERS = 250, 10, 500
EDITS, DELETES, COMMANDS = 0.01, 0.01, 0.01  # shares of the turns
WORDS = 30_000
STRATEGIES = ("hybrid", "summary-buffer", "window")  # a third of the channels each; DMs keep the default


class Traffic:
    def __init__(self, discord: FakeDiscord, slack: FakeSlack, model: FakeOpenAI, sessions: int) -> None:
        self.done: Counter[str] = Counter(turns=0, unanswered=0)
        self._discord, self._slack, self._model = discord, slack, model
        self._random = random.Random(0)
        syllables = [first + second for first in "bdfgklmnprstv" for second in ("a", "e", "i", "o", "ar", "en")]
        self._words = ["".join(self._random.choices(syllables, k=1 + (n > 50) + (n > 1000))) for n in range(WORDS)]
        self._zipf = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))
        self._members: dict[Platform, list[Member]] = {}
        self._sessions: list[tuple[Platform, Place]] = []
        self._waiting: dict[Place, asyncio.Event] = {}
        self._begun = 0
        slack.ack_seconds = MAX_WAIT_SECONDS  # a slow machine is not what is measured
        for platform, number in ((discord, sessions // 2), (slack, sessions - sessions // 2)):
            self._members[platform] = [platform.member(self._words[-n].title()) for n in range(1, MEMBERS + 1)]
            self._sessions += [(platform, place) for place in self._places(platform, number)]
            platform.watchers.append(self._posted)
        self._random.shuffle(self._sessions)

    def _places(self, platform: Platform, number: int) -> list[Place]:
        """Of each ten, one is a DM and the rest are a channel's threads; on Discord, also the channel itself."""
        places, server, channel = [], platform.server, platform.channel("general")
        for at in range(number):
            if at % SESSIONS_A_SERVER == 0 and platform is self._discord:
                server = platform.new_id("server")
            if at % SESSIONS_A_CHANNEL == 0:
                channel = platform.channel(f"channel-{at}", server=server)
                places.append(platform.dm(platform.member(f"Guest {at}")))
            elif at % SESSIONS_A_CHANNEL == 1 and platform is self._discord:
                places.append(channel)
            else:
                root = Message(platform.new_id("message"), channel, self._members[platform][0], self._sentence())
                platform.messages[root.id] = root
                places.append(platform.thread(root))
        return places

    async def choose_strategies(self) -> None:
        admins = {platform: platform.member("Admin", admin=True) for platform in self._members}
        channels = {place.channel: platform for platform, place in self._sessions if place.kind != "dm"}
        for (channel, platform), strategy in zip(channels.items(), cycle(STRATEGIES)):
            platform.command(channel, admins[platform], "strategy", {"value": strategy, "scope": "channel"})
            await asyncio.sleep(0.02)

    def _sentence(self) -> str:
        return " ".join(self._random.choices(self._words, cum_weights=self._zipf, k=self._random.randint(5, 25)))

    async def run_until(self, turns: int) -> None:
        async def member() -> None:
            while self._begun < turns:
                await self._turn(*self._next_session())

        await asyncio.gather(*(member() for _ in range(min(AT_ONCE, len(self._sessions)))))
        self._trim()

    def _next_session(self) -> tuple[Platform, Place]:
        """First each in turn; after that a few are far busier than the rest."""
        at, sessions = self._begun, self._sessions
        self._begun += 1
        while at >= len(sessions) or sessions[at][1] in self._waiting:
            at = int(len(sessions) * self._random.random() ** 2)
        return sessions[at]

    async def _turn(self, platform: Platform, place: Place) -> None:
        author = self._random.choice(place.readers or self._members[platform])
        answered = self._waiting[place] = asyncio.Event()
        message = platform.say(place, author, self._sentence(), None if place.kind == "dm" else "bot")
        try:
            await asyncio.wait_for(answered.wait(), MAX_WAIT_SECONDS)
            self.done["turns"] += 1
        except TimeoutError:
            self.done["unanswered"] += 1
        del self._waiting[place]
        self._follow_up(platform, message)

    def _follow_up(self, platform: Platform, message: Message) -> None:
        draw = self._random.random()
        if draw < EDITS:
            platform.edit(message, self._sentence())
            self.done["edits"] += 1
        elif draw < EDITS + DELETES:
            platform.delete(message)
            self.done["deletes"] += 1
        elif draw < EDITS + DELETES + COMMANDS:
            word: Options = {"text": message.text.split()[0]}
            commands: list[tuple[str, Options]] = [("show", {}), ("why", {}), ("search", word), ("remember", word)]
            platform.command(message.place, message.author, *self._random.choice(commands))
            self.done["commands"] += 1

    def _posted(self, post: Message) -> None:
        if not post.only_for and post.place in self._waiting and MARK.search(post.text):
            self._waiting[post.place].set()

    def _trim(self) -> None:
        """The loopback servers keep all that they see, and search it one message at a time."""
        self._model.replies.clear()
        self._model.background.clear()
        self._slack.calls.clear()
        self._slack.acknowledged.clear()
        for platform in (self._discord, self._slack):
            newest = set(list(platform.messages)[-500:])
            platform.messages = {id: m for id, m in platform.messages.items() if id in newest or id in platform.places}
            platform.posts.clear()
