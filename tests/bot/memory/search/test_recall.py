"""Recall on a real database, with the real embedding model where a test needs meaning."""

from dataclasses import replace

import numpy as np
import pytest

from adapters.embeddings.local import LocalEmbedder
from adapters.tokens.estimate import estimate
from bot.domain.audience import ANY, Filter, Reach
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.memory.api import Reader
from bot.memory.listing import find_matches
from bot.memory.search import postings, scope, scoring
from bot.memory.search.cache import ChannelIndexes
from bot.memory.search.ranker import network
from bot.memory.search.vectors import Vectors, quantised, unit
from storage.search import changes as pool_changes
from storage.search import keywords
from tests.bot.memory.search.chat import (
    BOT,
    DAY,
    ELSEWHERE,
    FACT,
    HERE,
    JOON,
    MINA,
    NOW,
    REACH,
    THREAD,
    question,
)


@pytest.fixture
async def embedder():
    embedder = LocalEmbedder()
    assert await embedder.load(), embedder.problem
    yield embedder
    await embedder.close()


async def test_an_answer_is_found_by_the_question_before_it(memory):
    await memory.say("Where should we hold the offsite?", by=JOON)
    await memory.say("I booked the Harbour Hotel in Sokcho", ago=30 * DAY - 9)
    await memory.chatter(200)
    assert "I booked the Harbour Hotel in Sokcho" in (await memory.ask("where is the offsite?"))[:2]


async def test_i_means_the_asker_by_id(memory):
    namesake = Author("3", "Mina")
    await memory.say("The venue is too small")
    await memory.say("The venue is too dark", by=namesake, ago=25 * DAY)
    await memory.chatter(100)
    assert (await memory.ask("what did I say about the venue?"))[0] == "The venue is too small"
    assert (await memory.ask("what did I say about the venue?", by=namesake))[0] == "The venue is too dark"


@pytest.mark.parametrize("size", [100, 500])
async def test_a_question_about_the_asker_needs_no_topic(memory, size):
    await memory.say("I teach cello in Ilsan")
    await memory.chatter(size)
    assert await memory.ask("What do you know about me?") == ["I teach cello in Ilsan"]


@pytest.mark.parametrize("size", [100, 500])
async def test_a_day_is_found_without_any_shared_word(memory, size):
    await memory.say("We go with the blue logo", ago=2 * DAY)
    await memory.say("We go with the red logo", ago=9 * DAY)
    await memory.say("We go with the green logo", ago=DAY)
    await memory.chatter(size)
    assert (await memory.ask("what did we decide last Tuesday?"))[0] == "We go with the blue logo"


async def test_a_follow_up_borrows_the_last_exchanges_topic(memory):
    await memory.say("The regatta was on 3 June")
    await memory.chatter(100)
    newest = [question("who won the regatta?")._replace(time=NOW - 60)]
    assert (await memory.ask("and when was that?", newest=newest))[0] == "The regatta was on 3 June"
    assert await memory.ask("and when was that?") == []


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("내일 수영을가야지", "수영 언제 가?"),
        ("我的猫叫小白", "猫的名字是什么"),
        ("来週は東京へ出張です", "東京はいつ？"),
    ],
)
async def test_korean_chinese_and_japanese_are_found(memory, said, asked):
    await memory.say(said)
    await memory.chatter(50)
    assert (await memory.ask(asked))[0] == said


@pytest.mark.parametrize("text", ['"locker', "locker AND NOT (", "words:locker*", "locker <-> ' | ! &", "-locker\\"])
async def test_search_operators_are_only_text(memory, text):
    await memory.say(FACT)
    assert await memory.search(text) == [FACT]


async def test_search_gives_neither_neighbours_nor_guesses(memory, embedder):
    await memory.say("Good morning", FACT, "Lunch, anyone?")
    await memory.chatter(40)
    await memory.index(embedder)
    assert await memory.search("lockers") == [FACT]
    assert await memory.search("zeppelin") == await memory.search("") == await memory.search("Mina zeppelin") == []


async def test_an_unrelated_question_costs_no_tokens(memory, embedder):
    await memory.chatter(100)
    await memory.index(embedder)
    assert await memory.ask("How do penguins keep warm?") == []


@pytest.mark.parametrize("size", [50, 500])
async def test_earlier_askings_do_not_crowd_out_the_answer(memory, size):
    await memory.say(FACT)
    await memory.chatter(size)
    exchange = [(MINA, "What is my locker code?"), (BOT, "I cannot tell your locker code")]
    said = [Said(f"again{n}", by, text, NOW - DAY + n) for n, (by, text) in enumerate(exchange * 150)]
    await memory.store.log.seed([Entry(HERE, one) for one in said], estimate, NOW)
    assert (await memory.ask("What is my locker code?"))[0] == FACT


async def test_the_bots_own_line_is_found_by_keyword(memory):
    await memory.say("Try the sourdough recipe with rye", by=BOT)
    await memory.chatter(50)
    assert (await memory.ask("which sourdough recipe was it?"))[0] == "Try the sourdough recipe with rye"


async def test_nothing_out_of_reach_is_recalled(memory):
    await memory.say("locker here")
    await memory.say("locker in the thread", at=THREAD)
    await memory.say("locker elsewhere", at=ELSEWHERE)
    await memory.say("locker on another server", at=Place("discord:2:10"))
    assert set(await memory.ask("locker")) == {"locker here", "locker in the thread"}
    assert await memory.ask("locker", reach=Reach(HERE.server, (HERE.pool,), HERE.session)) == ["locker here"]
    assert len(await memory.ask("locker", reach=Reach(HERE.server, (HERE.pool, ELSEWHERE.pool)))) == 3


async def test_a_stale_channel_index_cannot_leak(memory, monkeypatch):
    id = await memory.say(FACT)
    await memory.say("locker in the thread", at=THREAD)
    assert len(await memory.ask("locker")) == 2

    async def nothing_new(*_):
        return {}

    monkeypatch.setattr(pool_changes, "since", nothing_new)
    await memory.erase(id)
    await memory.say("now private", at=Place(THREAD.session, HERE.session, private=True))
    assert await memory.ask("locker") == []


@pytest.mark.parametrize("erasures", [1, 70])
async def test_an_erased_message_no_longer_points_to_its_neighbours(memory, erasures):
    ids = [await memory.say(f"zeppelin {n}") for n in range(erasures)]
    await memory.say("It leaves at noon", ago=30 * DAY - 5)
    assert await memory.ask("zeppelin")
    for id in ids:
        await memory.erase(id)
    assert await memory.ask("zeppelin") == []


async def test_a_purge_leaves_no_term_and_no_vector(memory, embedder):
    id = await memory.say(FACT)
    await memory.index(embedder)
    await memory.erase(id)
    await memory.store.eraser.purge()
    left = "SELECT (SELECT count(*) FROM terms) + (SELECT count(*) FROM vectors)"
    assert await memory.store.database.read(lambda tx: tx.value(left)) == 0


async def test_the_question_and_what_follows_it_are_not_recalled(memory):
    await memory.say("locker one")
    id = await memory.say("locker two", ago=2 * DAY)
    await memory.say("locker two", at=THREAD, ago=2 * DAY, id=id)
    await memory.say("locker three", ago=DAY)
    stored = await memory.store.history.find(HERE.session, id)
    found = await memory.recall.rank(stored, REACH, (), tokens=200, timezone="UTC")
    assert [message.text for message in found] == ["locker one"]


async def test_a_threads_root_is_quoted_once(memory):
    await memory.say(FACT, id="12")
    await memory.say(FACT, id="12", at=THREAD)
    assert await memory.ask("locker") == [FACT]


@pytest.fixture
def short_lists(monkeypatch):
    for module in (keywords, scope, postings):
        monkeypatch.setattr(module, "POSTINGS", 60)


async def test_old_messages_are_found_by_words_that_are_each_common(memory, short_lists):
    await memory.say("The printer invoice came to 90 euros")
    await memory.chatter(900)
    assert (await memory.ask("printer invoice"))[0] == "The printer invoice came to 90 euros"


@pytest.mark.parametrize("text", ["printer", ""])
async def test_a_filter_finds_old_matches_on_a_long_history(memory, short_lists, text):
    await memory.say(old := "The printer is on floor 3", ago=40 * DAY)
    await memory.say(older := "The printer is on floor 2", by=JOON, ago=50 * DAY)
    await memory.chatter(900)

    async def search(**only):
        reader = Reader(memory.store, memory.recall, HERE, REACH, "UTC")
        return [match.message.text for match in await find_matches(reader, question(text), 10, Filter(**only))]

    assert await search(author_ids=frozenset({MINA.id})) == [old]
    assert await search(until=NOW - 45 * DAY) == [older]
    assert await search(since=NOW - 45 * DAY, until=NOW - 30 * DAY) == [old]
    assert await search(author_ids=frozenset()) == []


async def test_a_named_members_words_are_found_among_many_matches_by_others(memory):
    await memory.say(said := "It only needs a new drum", by=Author("77", "Ravi"), ago=50 * DAY)
    await memory.chatter(900)
    assert said in await memory.ask("What did Ravi say about the printer?")


async def test_a_busy_channel_out_of_reach_hides_nothing(memory, short_lists):
    await memory.say("The printer is on floor 3")
    await memory.chatter(900, at=ELSEWHERE)
    assert await memory.ask("printer") == ["The printer is on floor 3"]


async def test_channel_indexes_keep_to_their_bytes_and_load_in_batches(memory, monkeypatch):
    monkeypatch.setattr(pool_changes, "_ROWS", 64)
    places = [Place(f"discord:1:{number}") for number in range(20, 25)]
    indexes = ChannelIndexes(memory.store.search, "", most_bytes=30_000)
    for place in places:
        await memory.chatter(200, at=place)
        await indexes.of(Reach(place.server, (place.pool,)))
        assert 0 < indexes.size <= 30_000
    (everything,) = await indexes.of(Reach(HERE.server, tuple(place.pool for place in places)))
    assert [everything.within([place.pool]).count for place in places] == [200] * 5


@pytest.mark.parametrize("meaning_only", [False, True])
async def test_meaning_finds_what_shares_no_word(memory, embedder, meaning_only):
    await memory.say("Our puppy chewed through the sofa cushions")
    await memory.chatter(100)
    assert await memory.ask("who has a dog?", meaning_only=meaning_only) == []
    await memory.index(embedder)
    found = await memory.ask("who has a dog?", meaning_only=meaning_only)
    assert found[0] == "Our puppy chewed through the sofa cushions"


@pytest.mark.parametrize("meaning_only", [False, True])
async def test_a_message_is_found_before_it_has_a_vector(memory, embedder, meaning_only):
    await memory.chatter(60)
    await memory.index(embedder)
    await memory.say(FACT, ago=DAY)
    assert (await memory.ask("what is my locker code?", meaning_only=meaning_only))[0] == FACT


async def test_a_change_of_model_indexes_members_messages_again(memory, embedder):
    await memory.say(FACT)
    await memory.say("Noted", by=BOT)
    for name in ("local:one", "local:another", "local:one"):
        embedder.name = name
        assert await memory.store.search.stale_sessions(name) == [HERE.session]
        await memory.index(embedder)
        assert await memory.store.search.stale_sessions(name) == []
        models = await memory.store.database.read(lambda tx: tx.rows("SELECT model FROM vectors"))
        assert [row[0] for row in models] == [name]


def test_the_first_look_keeps_the_nearest_vectors():
    generator = np.random.default_rng(0)
    table = unit(generator.normal(size=(20_001, 100)).astype(np.float32) + 2)  # all in one corner, as with e5
    vectors = Vectors()
    for part in np.split(np.arange(len(table)), [9000, 18_000, 20_000]):
        vectors = vectors.adding(part + 1, quantised(table[part]), np.zeros(len(part), np.int32))
    for row in (5, 12_345, 20_000):
        ids, _ = vectors.nearest(unit(table[row] + generator.normal(0, 0.03, 100).astype(np.float32)), 10)
        assert ids[0] == row + 1
    assert 6 not in vectors.without(np.array([6])).nearest(table[5], 10)[0]


SOL = Author("4", "Sol Ji Park")
JAM, CURE = "My scanner jams on every second page, any ideas?", "clean the roller with alcohol"
ASKED = "What helps when a scanner jams?"


async def busy_day(memory, size, between=30):
    """An old question, other people's talk straight after it, and more on later days."""
    await memory.say(JAM, by=SOL, id="12")
    await memory.chatter(between, ago=30 * DAY - 5)
    await memory.chatter(size)


@pytest.mark.parametrize("size", [100, 900])
@pytest.mark.parametrize(
    ("answer", "how"),
    [
        (f"sol: {CURE}", {"ago": 30 * DAY - 90}),
        (f"{CURE}, Sol", {"ago": 30 * DAY - 90}),
        (f"You could try this @Sol Ji Park {CURE}", {"ago": 30 * DAY - 90}),
        (CURE, {"ago": 9 * DAY, "reply_to": "12"}),
        (CURE, {"ago": 9 * DAY, "at": THREAD}),
    ],
)
async def test_an_old_question_comes_with_its_answer(memory, size, answer, how):
    await busy_day(memory, size)
    await memory.say(answer, **how)
    assert (await memory.ask(ASKED))[:2] == [JAM, answer]
    assert await memory.answered("scanner jams") == {JAM: answer}
    await memory.erase("12")
    assert await memory.ask(ASKED) == []


@pytest.mark.parametrize("how", [{"reply_to": "12"}, {"at": THREAD}])
async def test_a_proposal_comes_with_its_ruling_whichever_was_stored_first(memory, how):
    await memory.say("No, we keep things as they are", by=JOON, ago=9 * DAY, **how)
    await memory.chatter(900)
    await memory.ask("anything")
    await memory.say(proposal := "I propose that we move the standup to Friday", id="12")
    assert (await memory.ask("does the standup move to Friday?"))[:2] == [proposal, "No, we keep things as they are"]


@pytest.mark.parametrize("between", [30, 5000])
async def test_a_chain_of_replies_leads_to_the_answer(memory, between):
    await memory.say(JAM, by=SOL, id="c0", ago=12 * DAY)
    for step, (text, by) in enumerate((("Which model?", JOON), ("The grey one", SOL), (CURE, JOON)), 1):
        await memory.say(text, by=by, id=f"c{step}", reply_to=f"c{step - 1}", ago=(12 - step) * DAY)
    await memory.chatter(between)
    assert {JAM, CURE} <= set(await memory.ask(ASKED))


async def test_a_ruling_comes_with_the_proposal_that_it_replies_to(memory):
    await memory.say(proposal := "We should cancel the offsite", by=SOL, id="p", ago=12 * DAY)
    await memory.say(ruling := "Agreed, the refund was approved", by=JOON, reply_to="p", ago=9 * DAY)
    await memory.chatter(100)
    assert (await memory.ask("was the refund approved?"))[:2] == [proposal, ruling]


async def test_a_root_that_is_held_twice_has_its_answer(memory):
    for place in (HERE, THREAD):
        await memory.say(JAM, by=SOL, id="12", at=place)
    await memory.say(CURE, at=THREAD, ago=9 * DAY)
    assert await memory.ask(ASKED) == [JAM, CURE]
    assert await memory.answered("scanner") == {JAM: CURE}


async def test_an_answer_goes_on_without_the_name(memory):
    await busy_day(memory, 900)
    await memory.say("Sol: that happened to me too", CURE, ago=30 * DAY - 90)
    assert CURE in (await memory.ask(ASKED))[:8]


async def test_a_name_addresses_nobody_after_a_long_time_or_in_another_session(memory):
    await busy_day(memory, 100)
    await memory.say(f"Sol: {CURE}", ago=29 * DAY)
    await memory.say(f"Sol: {CURE}", ago=30 * DAY - 90, at=Place("discord:1:13", HERE.session))
    assert f"Sol: {CURE}" not in await memory.ask(ASKED)


async def test_search_gives_an_answer_only_to_what_has_one(memory):
    await memory.say("Where is the zeppelin parked?")
    await memory.say("Behind the gym", by=JOON, ago=30 * DAY - 20)
    await memory.say("The zeppelin is blue", ago=9 * DAY)
    await memory.say("Lunch is ready", by=JOON, ago=9 * DAY - 20)
    expected = {"Where is the zeppelin parked?": "Behind the gym", "The zeppelin is blue": None}
    assert await memory.answered("zeppelin") == expected


@pytest.mark.parametrize("size", [10, 900])
async def test_the_bots_replies_are_no_evidence_outside_their_channel(memory, size):
    await memory.say(asked := "Where is the zeppelin?", at=ELSEWHERE, id="asked")
    await memory.say("The zeppelin is in Busan", by=BOT, at=ELSEWHERE, ago=30 * DAY - 5, reply_to="asked")
    await memory.say(own := "The zeppelin is blue", by=BOT, at=THREAD)
    await memory.chatter(size)
    both = Reach(HERE.server, (HERE.pool, ELSEWHERE.pool))
    assert set(await memory.ask("zeppelin", reach=both)) == {asked, own}
    found = await memory.recall.answered(question("zeppelin"), both, timezone="UTC", limit=10, only=ANY)
    assert {match.text: answer for match, answer in found} == {asked: None, own: None}


@pytest.mark.parametrize("meaning", [False, True])
async def test_the_later_statement_of_a_changed_fact_comes_first(memory, embedder, meaning):
    await memory.say(FACT, ago=400 * DAY)
    await memory.say(later := "My locker code is 9034", ago=200 * DAY)
    await memory.chatter(100)
    if meaning:
        await memory.index(embedder)
    assert (await memory.ask("what is my locker code?"))[:2] == [later, FACT]


async def test_the_weights_name_the_features_that_they_were_fitted_to(memory, monkeypatch):
    await memory.say(FACT)
    fitted = network(with_meaning=False)
    assert network(with_meaning=True).names[: len(fitted.names)] == fitted.names
    monkeypatch.setattr(scoring, "network", lambda with_meaning: replace(fitted, names=fitted.names[::-1]))
    with pytest.raises(RuntimeError, match="other features"):
        await memory.ask("locker")
