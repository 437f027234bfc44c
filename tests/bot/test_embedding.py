"""What is embedded, and when. A manual's vectors take nothing from chat's."""

import asyncio
from contextlib import suppress

import pytest

from bot.background import embed, worker
from bot.documents import sources
from bot.domain.messages import Attachment, Author, Entry, Said
from bot.domain.places import Place
from bot.import_export import seed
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


@pytest.mark.parametrize(("model", "lengths"), [("local:hash", [600, 200, 600]), ("text-embedding-3-small", [900] * 3)])
async def test_the_local_model_reads_the_opening_of_chat_and_all_of_a_manual(monkeypatch, model, lengths):
    monkeypatch.setattr(embed, "_LOCAL_CHARACTERS", 700)
    (embedder := Recording(model)).goes_on.set()
    async with Rig(embedder=embedder) as rig:
        authors = enumerate((ADA, Author("9", "Alerts", is_bot=True), ADA))
        await seed(rig.core, [Entry(GENERAL, Said(str(at), one, "word " * 180, rig.now)) for at, one in authors])
        await rig.work()
        assert list(map(len, embedder.texts)) == lengths
        if model == "local:hash":
            await add_manual(rig)
            await rig.work()
            assert sum(text.count("valve") for text in embedder.texts) >= MANUAL.count("valve")


async def test_imported_threads_share_one_job_for_vectors():
    async with Rig(embedder=HashEmbedder()) as rig:
        threads = [Place(f"{GENERAL.server}:{700 + number}", GENERAL.session) for number in range(5)]
        await seed(rig.core, [Entry(thread, Said("1", ADA, "Hello", rig.now)) for thread in threads])
        assert await rig.store.jobs.pending(GENERAL.server, ["vectors"]) == 1
