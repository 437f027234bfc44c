"""A manual's vectors take nothing from chat's."""

import asyncio
from contextlib import suppress

from bot.background import worker
from bot.documents import sources
from bot.domain.messages import Attachment
from tests.fakes.forgetting import HashEmbedder
from tests.fakes.rig import ADA, GENERAL, Rig

MANUAL = "".join(f"## Part {part}\n" + f"The valve {part} must be turned slowly. " * 15 + "\n\n" for part in range(100))


class Recording(HashEmbedder):
    def __init__(self, name):
        self.name, self.texts = name, []
        self.began, self.goes_on, self.had_chat = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def embed(self, texts, *, query=False):
        if "valve" in texts[0]:
            self.began.set()
            await self.goes_on.wait()
        elif not query:
            self.had_chat.set()
        self.texts += texts
        return await super().embed(texts)


async def add_manual(rig):
    async def read():
        return MANUAL.encode()

    file = Attachment(name="manual.md", media_type="text/markdown", size=len(MANUAL), read=read)
    await sources.add_file(rig.core, GENERAL.server, file, ADA.id)


async def test_a_new_message_is_embedded_while_a_batch_of_a_manual_hangs():
    async with Rig(embedder=(embedder := Recording("local:hash"))) as rig, asyncio.timeout(20):
        await add_manual(rig)
        rig.now += 5
        working = asyncio.create_task(worker.work(rig.core, "", []))
        await embedder.began.wait()
        await rig.say("The locker code is 4711")
        rig.now += 5
        rig.core.work_due.set()
        await embedder.had_chat.wait()
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working


async def test_a_manual_stops_at_half_of_the_budget_and_chat_goes_on():
    embedder = Recording("text-embedding-3-small")
    embedder.goes_on.set()
    async with Rig(embedder=embedder, default_daily_tokens=7500) as rig:
        await add_manual(rig)
        await rig.work()
        assert len(embedder.texts) == 32
        ((_, _, cause),) = await rig.store.jobs.failing(GENERAL.server, [f"{GENERAL.server}::documents"])
        assert "documents leave the rest to chat" in cause
        await rig.say("The locker code is 4711")
        await rig.work()
        assert embedder.had_chat.is_set()
