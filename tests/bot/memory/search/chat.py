"""A history on a real database, and questions to it."""

import math
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

from adapters.tokens.estimate import estimate
from bot.background import embed
from bot.domain.audience import ANY, Filter, Reach
from bot.domain.messages import Author, Entry, Message, Said
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.memory.search.recall import Recall
from storage.store import Store

DAY = 86_400
NOW = datetime(2024, 3, 14, 12, tzinfo=UTC).timestamp()  # a Thursday
HERE, ELSEWHERE = Place("discord:1:10"), Place("discord:1:11")
THREAD = Place("discord:1:12", HERE.session)
REACH = Reach(HERE.server, (HERE.pool,))
MINA, JOON, BOT = Author("1", "Mina"), Author("2", "Joon"), Author("9", "Backscroll", True, True)
FACT = "My locker code is 4711"
THINGS = ["build", "printer", "invoice", "roadmap", "backlog", "server", "spreadsheet", "newsletter", "contract"]
STATES = ["looks fine", "needs another review", "is late again", "was approved", "has two open comments"]


@dataclass
class Chat:
    store: Store
    recall: Recall
    numbers: count = field(default_factory=count)

    async def say(self, *texts, by=MINA, at=HERE, ago=30 * DAY, id=None, reply_to=None):
        said = [
            Said(id or f"m{next(self.numbers)}", by, text, NOW - ago + n, reply_to=reply_to)
            for n, text in enumerate(texts)
        ]
        await self.store.log.seed([Entry(at, one) for one in said], estimate, NOW)
        return said[-1].id

    async def chatter(self, size, at=HERE, ago=20 * DAY):
        pick = random.Random(size).choice
        await self.say(*(f"The {pick(THINGS)} {n} {pick(STATES)}" for n in range(size)), by=JOON, at=at, ago=ago)

    async def index(self, embedder, at=HERE):
        while await embed.step(SimpleNamespace(store=self.store, place=at, embedder=embedder)):
            pass
        self.recall = Recall(self.store, embedder)

    async def erase(self, id):
        await self.store.eraser.erase(Selection(HERE.server, external_ids=(id,)), thorough=False, jobs_due=())

    async def ask(self, text, by=MINA, reach=REACH, newest=(), timezone="UTC", **options):
        found = await self.recall.rank(question(text, by), reach, newest, tokens=200, timezone=timezone, **options)
        return [message.text for message in found]

    async def search(self, text, reach=REACH, **only):
        found = await self.recall.answered(question(text), reach, timezone="UTC", limit=10, only=Filter(**only))
        return [match.text for match, _ in found]

    async def answered(self, text):
        found = await self.recall.answered(question(text), REACH, timezone="UTC", limit=10, only=ANY)
        return {match.text: answer and answer.text for match, answer in found}


def question(text, by=MINA):
    return Message(0, HERE.session, "", "user", "addressed", by.id, by.name, text, 9, NOW, math.inf, None, None)
