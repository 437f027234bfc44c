"""Steady traffic for a running bot, and the verdict on what members saw of it."""

import asyncio
import itertools
import time
from collections import Counter
from contextlib import asynccontextmanager

from bot.domain import notices
from storage.store import open_store
from tests.fakes.driver import TIMEOUT, canary
from tests.fakes.fake_openai import CANARY, Script

NOTICES = {text for text in vars(notices).values() if isinstance(text, str)}


def words(text):
    return "".join(text.split())


class Traffic:
    def __init__(self, chat, places, random):
        self.chat, self.places, self.random = chat, places, random
        self.sent = []
        self.stranded = set()  # on their way to a process when it died: Slack sends them again, after later ones

    def send(self, place):
        """Answers come at once, slowly enough to be drafted, or too long for one post."""
        while len(self.chat.model.scripts) < 20:
            size = self.random.choice([1, 1, 20, 20, self.chat.platform.limit // 6])
            text = " ".join(f"w{self.random.randrange(10**5):05}" for _ in range(size))
            pace = self.random.choice([0, 0.002, 0.015])
            self.chat.model.scripts.append(Script(text, delay=self.random.uniform(0, 0.1), pace=pace))
        author = self.random.choice([self.chat.mina, self.chat.joon])
        self.sent.append(self.chat.say(place, f"Please note {canary()}.", by=author))

    @asynccontextmanager
    async def flowing(self, pause):
        async def flow():
            for place in itertools.cycle(self.random.sample(self.places, len(self.places))):
                self.send(place)
                await asyncio.sleep(pause * self.random.uniform(0.5, 1.5))

        task = asyncio.create_task(flow())
        try:
            yield
        finally:
            task.cancel()

    def note_death(self):
        for envelope, _ in getattr(self.chat.platform, "unacked", {}).values():
            self.stranded.add(envelope["payload"].get("event", {}).get("ts"))

    def replies(self):
        """Each reply's request and text, in the order in which they stand."""
        found, last = [], {}
        for post in self.chat.posts:
            if self.chat.platform.name == "slack":
                marks = post.wire["metadata"]["event_payload"]
                request, first = marks["request"], marks["part"] == 0
            else:
                request, first = (post.reply_to.id, True) if post.reply_to else (last[post.place], False)
            last[post.place] = request
            if first:
                found.append([request, post.text])
            else:
                next(reply for reply in reversed(found) if reply[0] == request)[1] += post.text
        return found

    async def _stored(self):
        """Waits until nothing is under way. Returns the stored requests, in the order of storing."""
        platform, deadline = self.chat.platform, time.monotonic() + 4 * TIMEOUT
        async with open_store(self.chat.bot.environment["BACKSCROLL_DATABASE"]) as store:

            async def busy():
                return getattr(platform, "unacked", None) or await store.turns.open_sessions(float("inf"))

            while True:
                if await busy():  # many kills leave a backlog that outlasts `settle`
                    await asyncio.sleep(0.1)
                else:
                    await self.chat.settle()
                    if not await busy():
                        sql = "SELECT external_id FROM log WHERE origin = 'addressed' ORDER BY id"
                        return [row[0] for row in await store.database.read(lambda tx, sql=sql: tx.rows(sql))]
                assert time.monotonic() < deadline, "turns stay open"

    def _came_after(self, late, other, said, stored):
        """Whether a stranded message became a request only after a later one had."""
        if stored.index(late) > stored.index(other):
            return True
        # It has an earlier row if some later message made the bot read the thread back before Slack sent it again.
        read_back = set(stored[: stored.index(late)]) & set(said[said.index(late) :])
        heard = [envelope["payload"].get("event", {}).get("ts") for envelope in self.chat.platform.acknowledged]
        return bool(read_back) and (other in self.stranded or heard.index(late) > heard.index(other))

    async def verdict(self):
        """Every acknowledged message is stored, and has one whole reply or one notice, in order. Returns figures."""
        stored, replies = await self._stored(), self.replies()
        assert stored and Counter(request for request, _ in replies) == Counter(stored)
        if self.chat.platform.name == "slack":
            assert self.chat.platform.acknowledged_messages() & {message.id for message in self.sent} <= set(stored)
        asked = {CANARY.findall(message.text)[0]: message.id for message in self.sent}
        answers = {words(call.answer): asked[CANARY.findall(call.prompt)[-1]] for call in self.chat.model.replies}
        for request, text in replies:
            assert text in NOTICES or answers.get(words(text)) == request, f"not the answer to {request}: {text[-80:]}"
        overtaken = set()
        for place in self.places:
            said = [message.id for message in self.sent if message.place is place]
            for first, second in itertools.combinations([request for request, _ in replies if request in said], 2):
                if said.index(first) > said.index(second):
                    assert second in self.stranded and self._came_after(second, first, said, stored), (
                        f"out of order: {first} before {second}, of {said}, stored as {stored}"
                    )
                    overtaken.add(second)
        return {
            "sent": len(self.sent),
            "stored": len(stored),
            "notices": sum(text in NOTICES for _, text in replies),
            "model calls": len(self.chat.model.replies),
            "redelivered late": len(overtaken),
        }
