"""An index from an earlier release is brought up to date, and serves meanwhile."""

import asyncio
import re
from dataclasses import replace

import pytest

from bot.domain.audience import Reach
from bot.domain.facts import fact as fact_rules
from storage.engine import migrate
from storage.search import keywords, reindexing
from storage.search.reindexing import Reindexing
from tests.fakes.rig import GENERAL, Rig
from tests.fakes.stock import fact_of

TEXTS = ["I write C++ daily", "I write C# daily", "I write C daily", "We moved to .NET", "Mine is A+", "Estações"]
SERVER = GENERAL.server


def without_symbols(text):
    return re.sub(r"[+#.]", " ", text)


@pytest.fixture
async def rig(database_target, monkeypatch):
    """A bot just after the migration, with none of the reindexing done."""
    monkeypatch.setattr(reindexing, "_MESSAGES", 2)
    monkeypatch.setattr(migrate, "_BATCHES_AT_START", 0)
    async with Rig(database_target, default_listen="all") as rig:
        with monkeypatch.context() as old:
            terms = keywords.terms
            old.setattr(keywords, "terms", lambda text: terms(without_symbols(text)))
            old.setattr(keywords.word_forms, "to_index", lambda text, terms: [])
            rig.messages = [await rig.say(text, addressed=False) for text in TEXTS]

        async def downgrade(tx):
            for statement in migrate.migrations(tx.dialect)[14]:
                await tx.run(statement)

        await rig.store.database.write(downgrade)
        yield rig


async def found(rig, words):
    answer = await rig.command(f"search {words}")
    return [text for text in TEXTS if text in answer.text]


async def holders(rig, *wanted):
    ids = await rig.store.database.read(lambda tx: keywords.holders_of_all(tx, SERVER, wanted, 0, 2**62))
    sql = "SELECT text FROM messages WHERE id IN [$1] ORDER BY id"
    return [row[0] for row in await rig.store.database.read(lambda tx: tx.rows(sql, ids))]


async def test_old_messages_are_found_under_their_own_words_alone(rig):
    await Reindexing(rig.store.database).run()
    for words, text in zip(["C++", "c#", "C", ".net", "A+"], TEXTS, strict=False):
        assert await found(rig, words) == [text]
    assert await holders(rig, "write", "c++") == TEXTS[:1]
    assert await found(rig, "estação") == TEXTS[-1:]


async def test_nothing_is_missed_at_any_stage(rig):
    for _ in range(4):
        assert TEXTS[0] in await found(rig, "C++")
        assert TEXTS[0] in await holders(rig, "write", "c++")
        assert TEXTS[3] in await holders(rig, ".net")
        assert TEXTS[4] in await holders(rig, "a+")
        await Reindexing(rig.store.database).run(1)
    assert await holders(rig, "a+") == [TEXTS[4]]


async def test_each_start_does_a_bounded_part_and_the_next_goes_on(rig, monkeypatch):
    monkeypatch.setattr(migrate, "_BATCHES_AT_START", 2)
    await rig.restart()
    assert (await holders(rig, ".net"), await holders(rig, "c++")) == ([TEXTS[3]], TEXTS[:2])
    await rig.restart()
    assert await holders(rig, "c++") == TEXTS[:1]


async def test_a_message_that_is_erased_meanwhile_does_not_come_back(rig, monkeypatch):
    job = Reindexing(rig.store.database)
    await job.run(2)
    rewrite = job._rewrite

    async def overtaken(entries):
        await rig.service.deleted(GENERAL, [rig.messages[0].id])
        await rig.work()
        await rewrite(entries)

    monkeypatch.setattr(job, "_rewrite", overtaken)
    await job.run()
    assert await rig.store.database.read(lambda tx: keywords.holders(tx, SERVER, "c++", 9)) == []
    assert await holders(rig, "c#") == [TEXTS[1]]


async def test_old_facts_are_found_under_their_new_words(rig):
    message = (await rig.store.facts.backlog(GENERAL.session, 9)).messages[3]
    fact = replace(fact_of(message), object=".NET")
    await rig.store.facts.add(SERVER, [message.id], [(fact, fact_rules.terms(replace(fact, object="NET")))])
    await Reindexing(rig.store.database).run()
    known = await rig.store.facts.find(Reach(SERVER, (GENERAL.pool,)), {".net": 5})
    assert [fact.object for fact in known] == [".NET"]


async def test_a_running_bot_does_the_rest(rig):
    rig.service.start(SERVER)
    async with asyncio.timeout(20):
        while await rig.store.database.read(lambda tx: tx.value("SELECT below FROM reindexing")):
            await asyncio.sleep(0.005)
    assert await found(rig, "C++") == TEXTS[:1]
