"""A running bot replies while a long history loads."""

import asyncio
from dataclasses import replace

import pytest

from bot.domain.audience import ANY, Reach
from bot.domain.errors import StorageError
from bot.domain.messages import Entry, Said
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.import_export import seed
from bot.memory import pointers
from bot.memory.search import cache, index_update
from storage.search import changes
from storage.tables import sessions
from tests.bot.memory.search.chat import BOT, DAY, ELSEWHERE, FACT, HERE, REACH, THREAD, question
from tests.fakes.forgetting import HashEmbedder
from tests.fakes.rig import ADA, Rig

ASKED = "what is the locker code?"


@pytest.fixture
def held_up(monkeypatch):
    """A history of over 100 messages is long, and the rest of it loads once this is set."""
    monkeypatch.setattr(cache, "LONG_LOAD", 100)
    monkeypatch.setattr(changes, "_ROWS", 100)
    monkeypatch.setattr(index_update, "NEWEST", 20)
    go_on = asyncio.Event()
    monkeypatch.setattr(cache.Foreground, "give_way", lambda _: go_on.wait())
    return go_on


@pytest.fixture
async def long(memory, held_up):
    await memory.say("We go with the red logo", ago=40 * DAY)
    await memory.say("We go with the blue logo", ago=DAY)  # the newest, though not the last to be stored
    await memory.chatter(300)
    await memory.say(FACT)
    await memory.chatter(301)
    await memory.say("The staff locker code is 9000", at=ELSEWHERE)
    await memory.index(HashEmbedder())
    memory.recall.replies_wait = False
    yield memory
    await memory.recall.close()


async def test_a_reply_has_the_newest_messages_and_old_matches_until_it_has_all(long, held_up):
    assert (found := await long.ask(ASKED))[0] == FACT and not any("9000" in text for text in found)
    assert "We go with the blue logo" in await long.ask("what did we decide yesterday?")
    assert "We go with the red logo" not in await long.ask("what did we decide on 3 February?")
    held_up.set()
    await long.search("logo")
    assert "We go with the red logo" in await long.ask("what did we decide on 3 February?")


async def test_better_matches_in_a_closed_channel_do_not_crowd_out_those_in_reach(long, monkeypatch):
    monkeypatch.setattr(index_update, "_MATCHES", 10)
    await long.say(*(f"The staff locker code is {n}" for n in range(20)), at=ELSEWHERE)
    assert FACT in await long.ask(ASKED)


async def test_a_wipe_during_the_load_leaves_no_vectors(memory, held_up, monkeypatch):
    monkeypatch.setattr(sessions, "_KEPT_ERASURES", 1)  # so the pool is read afresh
    await memory.say(*(f"Reply {n}" for n in range(100)), by=BOT)
    await memory.chatter(150)
    await memory.index(embedder := HashEmbedder())
    indexes = cache.ChannelIndexes(memory.store.search, embedder.name)
    assert await indexes.unless_loading(REACH) is None
    await memory.erase("m100")
    await memory.store.eraser.erase(Selection(HERE.server, sessions=(HERE.session,)), thorough=False, jobs_due=())
    await memory.say(FACT)
    held_up.set()
    (index,) = await indexes.of(REACH)
    assert (index.count, index.vectors.blocks) == (1, ())


async def test_a_search_waits_for_all_and_another_channel_for_nothing(long, held_up):
    search = asyncio.create_task(long.search("locker"))
    assert await long.ask(ASKED, reach=Reach(HERE.server, (ELSEWHERE.pool,))) == ["The staff locker code is 9000"]
    assert not search.done()
    held_up.set()
    assert (await search)[0] == FACT


async def test_what_changes_during_the_load_is_in_the_index_after_it(long, held_up):
    await long.ask(ASKED)
    await long.erase("m0")
    await long.say("We go with the green logo")
    held_up.set()
    (index,) = await long.recall._indexes.of(REACH)
    assert index.count == 604
    assert sorted((await long.search("logo"))[:2]) == ["We go with the blue logo", "We go with the green logo"]


async def test_a_load_that_fails_begins_again_at_the_next_question(long, held_up, monkeypatch):
    async def fail(*_):
        raise StorageError("the database is busy")

    await long.ask(ASKED)
    with monkeypatch.context() as patch:
        patch.setattr(type(long.store.search), "changes", fail)
        held_up.set()
        with pytest.raises(StorageError):
            await long.search("locker")
    assert (await long.search("locker"))[0] == FACT


async def test_a_question_elsewhere_does_not_push_out_a_history_that_is_over_the_limit(long, held_up):
    held_up.set()
    indexes = cache.ChannelIndexes(long.store.search, "", most_bytes=20_000)
    (large,) = await indexes.of(REACH)
    await indexes.of(Reach(HERE.server, (ELSEWHERE.pool,)))
    assert (await indexes.unless_loading(REACH))[0] is large


async def test_a_new_private_thread_joins_the_index_that_holds_its_channel(long, held_up):
    held_up.set()
    await long.search("logo", reach=Reach(HERE.server, (HERE.pool, ELSEWHERE.pool, "discord:1:13")))
    await long.say("A ticket", at=(ticket := Place("discord:1:14", HERE.session, True)))
    found = await long.ask("what did we decide on 3 February?", reach=Reach(HERE.server, (ticket.pool, HERE.pool)))
    assert "We go with the red logo" in found and not long.recall._indexes.loads


async def test_a_reach_of_one_session_has_that_sessions_newest_messages_during_the_load(long):
    await long.say("We go with the green logo", at=THREAD, ago=40 * DAY)
    reach = replace(REACH, only_session=THREAD.session)
    assert await long.ask("what did we decide on 3 February?", reach=reach) == ["We go with the green logo"]
    assert [one.text for one in await pointers.newest(long.store, reach, ANY, 5)] == ["We go with the green logo"]


async def test_loads_take_turns_and_keep_to_the_limit(memory, held_up, monkeypatch):
    began = []
    monkeypatch.setattr(cache.Foreground, "give_way", lambda _: began.append(1) or held_up.wait())
    indexes = cache.ChannelIndexes(memory.store.search, "", most_bytes=30_000)
    for place in (Place(f"discord:{server}:10") for server in range(5)):
        await memory.chatter(300, at=place)
        assert await indexes.unless_loading(Reach(place.server, (place.pool,))) is None
    assert len(began) == 2
    held_up.set()
    await indexes.loads.wait()
    assert len(indexes._held) == 2  # the largest, and what fits beside it


async def test_a_search_keeps_one_of_its_indexes_while_the_other_loads(memory, held_up):
    held_up.set()
    indexes = cache.ChannelIndexes(memory.store.search, "", most_bytes=20_000)
    for place, size in ((largest := Place("discord:2:10"), 900), (HERE, 400)):
        await memory.chatter(size, at=place)
        (index,) = await indexes.of(Reach(place.server, (place.pool,)))
    await memory.chatter(401, at=ELSEWHERE)
    held_up.clear()
    search = asyncio.create_task(indexes.of(Reach(HERE.server, (HERE.pool, ELSEWHERE.pool))))
    while not indexes.loads:
        await asyncio.sleep(0.01)
    await indexes.of(Reach(largest.server, (largest.pool,)))
    held_up.set()
    assert (await search)[0] is index


@pytest.mark.parametrize(("megabytes", "reloads"), [(1, True), (128, False)])
async def test_the_log_says_when_long_histories_do_not_fit(held_up, monkeypatch, caplog, megabytes, reloads):
    monkeypatch.setattr(cache.ChannelIndex, "size", property(lambda index: 10_000 * len(index.ids)))
    held_up.set()
    async with Rig(recall_memory=str(megabytes)) as rig:
        for server, count in ((1, 300), (2, 200), (3, 1)):
            place = Place(f"discord:{server}:10")
            await seed(rig.core, [Entry(place, Said(str(n), ADA, f"Remark {n}", 1e9 + n)) for n in range(count)])
            await rig.core.recall.answered(
                question("remark"), Reach(place.server, (place.pool,)), timezone="UTC", limit=1, only=ANY
            )
        assert ("discord:2:10 must load its history again" in caplog.text) == reloads
        assert rig.core.metrics.registry.get_sample_value("backscroll_recall_index_bytes") == rig.core.recall.size > 1e6


async def test_a_started_bot_answers_without_waiting(held_up):
    async with Rig(default_listen="all") as rig:
        for number in range(250):
            await rig.send(FACT if number == 3 else f"Remark {number} on the weather", addressed=False)
        await rig.command("set tokens 300")
        rig.service.start()
        assert "4711" in await rig.ask(ASKED)
        assert len(rig.core.recall._indexes.loads) == 1
    assert len(rig.core.recall._indexes.loads) == 0
