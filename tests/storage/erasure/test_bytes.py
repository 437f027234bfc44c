"""After each cause of erasure, the text is in none of the bytes of SQLite's files."""

import asyncio
import random
import shutil
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from bot.domain.messages import Author, Entry
from bot.domain.places import Place
from bot.domain.ports import HistoryPage
from bot.forgetting import retention
from bot.forgetting.erase import scrub
from bot.import_export import entries_of, seed
from storage.search import keywords
from tests.fakes.adapter_rig import until
from tests.fakes.forgetting import DAY, HashEmbedder, canaries, derived, sentence
from tests.fakes.rig import GENERAL, JOON, RANDOM, THREAD, Rig

WORD, KEPT = "zq71717171x", "zq82828282x"
LEAVER = Author("7", "Ottoline")
ELSEWHERE = Place("discord:2:20")


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("memory.db*") if not file.name.endswith("-shm"))


async def until_gone(folder, *words):
    async with asyncio.timeout(60):  # the benchmark holds it to the promised time
        while any(word.encode() in on_disk(folder) for word in words):
            await asyncio.sleep(0.02)


def rig_in(folder):
    rig = Rig(folder / "memory.db", HashEmbedder(), default_tokens=150)
    rig.model.derive = derived
    return rig


async def spread(rig):
    """Gets the word into a message, replies, a summary, a fact and a stored prompt, and those into the main file."""
    await rig.say(sentence([KEPT]), ELSEWHERE, JOON)
    rig.model.reply = lambda request: " ".join(["So", *canaries(str(request.messages))])
    said = await rig.say(sentence([WORD]), THREAD, LEAVER)
    for strategy in ("graph", "hybrid"):
        await rig.command(f"strategy {strategy}")
        for _ in range(3):
            await rig.say("It rained, so we stayed in.", THREAD, JOON)
        await rig.work()
    await rig.store.database.scrub()
    await rig.say("What does she like?", THREAD, JOON)
    assert (await rig.store.summaries.summary(THREAD.session, ())).parts
    assert await rig.store.facts.count([THREAD.session])
    return said


async def remove(rig, said):
    await rig.service.removed(GENERAL.server)
    rig.now += 8 * DAY
    await rig.service.chores.expire()


async def expire(rig, said):
    await rig.command("set retention 1d")
    rig.now += 2 * DAY


async def change_offline(rig, now_there):
    """The thread's first message is all that changed, unless the thread is gone."""

    async def latest(place, limit):
        if place == THREAD and now_there is None:
            return None
        held = [entry.said async for entry in entries_of(rig.core, place.session) if entry.said.author != LEAVER]
        return HistoryPage([*(now_there if place == THREAD else ()), *held], 0)

    rig.platform.latest = latest
    await rig.reconnect()


CAUSES = {
    "delete": lambda rig, said: rig.service.deleted(THREAD, [said.id]),
    "bulk delete": lambda rig, said: rig.service.deleted(THREAD, [str(int(said.id) + n) for n in range(3)]),
    "edit": lambda rig, said: rig.edit(said, "Never mind", THREAD),
    "thread deleted": lambda rig, said: rig.service.place_deleted(THREAD),
    "channel deleted": lambda rig, said: rig.service.place_deleted(GENERAL),
    "removal": remove,
    "forget": lambda rig, said: rig.command(f"forget {said.text}", THREAD, LEAVER),
    "forget-me": lambda rig, said: rig.command("forget-me confirm", RANDOM, LEAVER),
    "wipe": lambda rig, said: rig.command("wipe server confirm"),
    "retention": expire,
    "deleted offline": lambda rig, said: change_offline(rig, []),
    "edited offline": lambda rig, said: change_offline(rig, [replace(said, text="Never mind", edited=rig.now)]),
    "thread deleted offline": lambda rig, said: change_offline(rig, None),
}


@pytest.mark.parametrize("cause", CAUSES)
async def test_the_text_leaves_the_files_even_if_the_process_dies_before_scrubbing(tmp_path, cause):
    gone = [WORD] if "edit" in cause else [WORD, LEAVER.name]
    (crashed := tmp_path / "crashed").mkdir()
    async with rig_in(tmp_path) as rig:
        await CAUSES[cause](rig, await spread(rig))
        for name in ("memory.db", "memory.db-wal"):  # the disk as a kill at this moment leaves it
            shutil.copy(tmp_path / name, crashed)
        assert all(word.encode() in on_disk(crashed) for word in gone)
        rig.service.start()
        await until_gone(tmp_path, *gone)
        assert KEPT.encode() in on_disk(tmp_path)
    async with rig_in(crashed) as again:
        again.now = rig.now
        again.service.start()
        await until_gone(crashed, *gone)
        assert KEPT.encode() in on_disk(crashed)


async def test_a_short_grace_period_is_kept_without_sweeping_every_server_as_often(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "expire_everywhere", sweeps := AsyncMock())
    async with Rig(tmp_path / "memory.db", removal_grace="1s") as rig:
        await rig.say(WORD)
        await rig.service.removed(GENERAL.server)
        rig.service.start()
        await until(lambda: sweeps.called)
        assert WORD.encode() in on_disk(tmp_path)
        rig.now += 2
        await until_gone(tmp_path, WORD)
        assert sweeps.call_count == 1


async def test_a_rejoin_within_the_grace_period_brings_the_memory_back(tmp_path):
    async with rig_in(tmp_path) as rig:
        await rig.say(WORD)
        await rig.service.removed(GENERAL.server)
        rig.now += 6 * DAY
        await rig.service.chores.expire()
        assert await rig.store.sessions.all() == []
        await rig.service.joined(GENERAL.server)
        rig.now += 6 * DAY
        await rig.service.chores.expire()
        assert WORD in await rig.ask()


async def test_no_copy_survives_thousands_of_rows_coming_and_going(tmp_path):
    """SQLite leaves copies behind when it moves rows between pages, which only shows at this size."""
    dice, alive, words = random.Random(1), {}, (f"zq{number}x" for number in range(10**6, 10**7))
    async with Rig(tmp_path / "memory.db") as rig:
        for _ in range(5):
            fresh = [
                rig.said(f"{next(words)} {'.' * dice.randrange(5000 if n % 50 == 0 else 200)}") for n in range(1000)
            ]
            await seed(rig.core, [Entry(GENERAL, said) for said in fresh])
            alive |= {said.id: said for said in fresh}
            for said in dice.sample(list(alive.values()), 10):
                alive[said.id] = replace(said, text=next(words))
                await rig.edit(said, alive[said.id].text)
            await rig.service.deleted(GENERAL, [alive.pop(id).id for id in dice.sample(list(alive), len(alive) // 2)])
            assert await scrub(rig.core)
            assert set(canaries(on_disk(tmp_path).decode("latin-1"))) == {canaries(s.text)[0] for s in alive.values()}


@pytest.mark.parametrize("erased", [3, 600])
@pytest.mark.parametrize("restarted", [False, True])
async def test_the_keyword_index_drops_the_hashes_of_few_messages_and_of_many(tmp_path, erased, restarted):
    async with Rig(tmp_path / "memory.db") as rig:
        said = [rig.said(f"zq{number}x") for number in range(900)]
        await seed(rig.core, [Entry(GENERAL, one) for one in said])
        await rig.service.deleted(GENERAL, [one.id for one in said[:erased]])
        if restarted:
            while await rig.store.database.read(lambda tx: tx.value("SELECT 1 FROM log WHERE hidden = 1")):
                await rig.store.eraser.purge()
            await rig.restart()
        assert await scrub(rig.core)
        blocks = await rig.store.database.read(lambda tx: tx.rows("SELECT block FROM terms_data"))
        index = b"".join(block for (block,) in blocks)
        tails = [keywords._key(GENERAL.server, one.text)[5:].encode() for one in said]  # a shared start is kept once
        assert not any(tail in index for tail in tails[:erased])
        assert sum(tail in index for tail in tails[erased:]) > 0.9 * (900 - erased)
        assert await rig.store.database.read(
            lambda tx: tx.value("SELECT v FROM terms_config WHERE k = 'secure-delete'")
        )
