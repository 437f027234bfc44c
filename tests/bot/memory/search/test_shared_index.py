"""One index for many channels, which follows every change and shows each question only its own reach."""

import random
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from adapters.tokens.estimate import estimate
from bot.background import embed
from bot.domain.audience import Reach
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.memory.search import channel_index, link_keys, postings, scope, shortlist
from bot.memory.search.cache import ChannelIndexes
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.columns import SESSION, Batch
from bot.memory.search.query import read_query
from bot.memory.search.scope import scopes_of, weigh_terms
from storage.search import changes, keywords
from storage.store import open_store
from tests.bot.memory.search.chat import BOT, DAY, FACT, HERE, JOON, MINA, question
from tests.fakes.forgetting import HashEmbedder

CHANNELS = [HERE, *(Place(f"discord:1:{number}") for number in range(20, 25))]
PLACES = [*CHANNELS, *(Place(f"discord:1:{100 + n}", channel.session) for n, channel in enumerate(CHANNELS))]
STAFF = CHANNELS[-1]


def reach_of(channels):
    return Reach(HERE.server, tuple(channel.pool for channel in channels))


EVERYWHERE, PUBLIC = reach_of(CHANNELS), reach_of(CHANNELS[:-1])


def contents(indexes):
    """All that a question can learn of them, by message id."""
    found = {}
    for index in indexes:
        for session in index.sessions:
            places = np.array([place for place in index.span(session) if index.reached()[place]], np.intp)
            ids = index.ids_at(places)
            assert index.find(ids).tolist() == places.tolist()
            homes = index.homes[index.details_at(places)[:, SESSION]]
            vectors = index.vectors.products(ids, homes, np.eye(16, dtype=np.float32)).round(3).tolist()
            linked = [sorted(index.ids_at(shortlist.by_link(index, places[[at]]))) for at in range(len(ids))]
            pointers = np.append(index.ids, 0)[index.columns.pointers[index.slots[places]]].tolist()
            if len(ids):
                found[session] = ids.tolist(), index.times_at(places).tolist(), vectors, linked, pointers
    written = [sum(index.written(index.authors.among([one.id])).sum() for index in indexes) for one in (MINA, JOON)]
    query = np.ones(16, np.float32)
    near = sorted(id for index in indexes if index.vectors.dimensions for id in index.vectors.nearest(query, 999)[0])
    return found, written, near, sum(index.count for index in indexes)


@pytest.mark.parametrize("seed", range(4))
async def test_after_any_changes_it_holds_what_an_index_of_each_channel_would(seed, monkeypatch):
    for module, name, value in (
        (changes, "_ROWS", 9),
        (changes, "_FEW_POOLS", 0),
        (channel_index, "_SORTED_ANEW", 2),
        (link_keys, "_UNSORTED", 7),
    ):
        monkeypatch.setattr(module, name, value)
    dice, embedder, numbers = random.Random(seed), HashEmbedder(), {place: count(100) for place in CHANNELS}
    async with open_store(":memory:") as store:
        shared = ChannelIndexes(store.search, embedder.name)
        for _ in range(40):
            place, roll = dice.choice(PLACES), dice.random()
            if roll < 0.7:
                # Channels share ids, as imports may, and the past arrives late, as `learn` brings it.
                ids = [str(next(numbers[Place(place.channel)])) for _ in range(dice.choice([1, 2, 12]))]
                said = [
                    Said(id, dice.choice([MINA, JOON]), f"word {id}", dice.randint(0, 30), reply_to=str(int(id) - 2))
                    for id in ids
                ]
                await store.log.seed([Entry(place, one) for one in said], estimate, 0)
            elif roll < 0.85:
                await embed.step(SimpleNamespace(store=store, place=place, embedder=embedder))
            else:
                gone = Selection(HERE.server, external_ids=(str(dice.randint(100, 110)),))
                await store.eraser.erase(gone, thorough=False, jobs_due=())
            channels = dice.sample(CHANNELS, dice.randint(1, len(CHANNELS)))
            reach = reach_of(channels)
            assert contents(await shared.of(reach)) == await apart(store, embedder.name, reach.pools)


@pytest.mark.parametrize("seed", range(3))
def test_links_follow_late_edited_and_erased_messages_and_leave_an_older_index_alone(seed, monkeypatch):
    monkeypatch.setattr(channel_index, "_SORTED_ANEW", 2)
    monkeypatch.setattr(channel_index, "_LINKED_AT_ONCE", 25)
    dice, names, held, index = random.Random(seed), ["Mina", "Joon", "Ravi"], {}, ChannelIndex()

    def row(id):
        time = dice.choice([0, 1500, 1850, 3400, 9000]) + dice.randint(0, 300)
        reply_to, name = dice.choice([None, None, str(dice.randint(1, 120))]), dice.choice(names)
        return id, dice.choice("ab"), time, name, name, 5, 0, str(id), reply_to, dice.choice([*names, *["yes"] * 4])

    for id in range(1, 120):
        older, before, rows = index, index.columns.pointers.copy(), [row(id)]
        if held and dice.random() < 0.4:
            del held[gone := dice.choice(list(held))]
            index, rows = index.without(np.array([gone])), dice.choice([rows, [row(gone)]])
            assert np.array_equal(index.columns.pointers, whole(held).columns.pointers)
        index = index.joining([Batch.of("a", rows)])
        held[rows[0][0]] = rows[0]
        assert np.array_equal(index.columns.pointers, whole(held).columns.pointers)
        assert np.array_equal(older.columns.pointers, before)
    assert (index.columns.pointers >= 0).any(axis=0).all()


def whole(rows):
    return ChannelIndex().joining([Batch.of("a", list(rows.values()))]) if rows else ChannelIndex()


@pytest.mark.parametrize(("size", "embedder"), [(20, HashEmbedder()), (900, None)])
async def test_a_closed_channel_in_the_index_changes_no_public_answer(memory, size, embedder):
    await memory.say("The printer is on floor 3", at=CHANNELS[1])
    await memory.chatter(size, at=CHANNELS[2])
    await memory.say(*(f"The printer code is {n}" for n in range(size)), by=JOON, at=STAFF, ago=DAY)
    for place in CHANNELS if embedder else ():
        await memory.index(embedder, place)
    questions = ["which floor is the printer on?", "what did Joon say about the printer code?"]
    before = [await memory.ask(text, reach=PUBLIC) for text in questions]
    assert any("code" in text for text in await memory.ask("printer code", reach=EVERYWHERE))
    assert [await memory.ask(text, reach=PUBLIC) for text in questions] == before
    assert "The printer is on floor 3" in before[0]
    assert not any("code" in text for text in await memory.ask("what happened yesterday?", reach=PUBLIC))


async def test_a_wiped_channel_leaves_the_index_and_the_others_stay(memory):
    indexes = ChannelIndexes(memory.store.search, "")
    for place in CHANNELS:
        await memory.chatter(1500 if place is STAFF else 10, at=place)
    await indexes.of(EVERYWHERE)
    await memory.store.eraser.erase(Selection(HERE.server, sessions=(STAFF.session,)), thorough=False, jobs_due=())
    await memory.say(FACT, at=STAFF)
    assert [len(index.ids) for index in await indexes.of(PUBLIC)] == [51]


async def test_the_bots_replies_count_only_in_their_own_channel(memory):
    await memory.say("The regatta is in June", by=BOT)
    await memory.say("The regatta is in July", by=BOT, at=CHANNELS[1])
    assert await memory.ask("when is the regatta?", reach=EVERYWHERE) == ["The regatta is in June"]


async def test_a_kept_list_of_a_terms_holders_follows_new_and_erased_messages(memory, monkeypatch):
    monkeypatch.setattr(postings, "_LONG", 1)
    first = await memory.say("The printer is on floor 3")
    assert await memory.ask("printer") == ["The printer is on floor 3"]
    await memory.say("The printer is on floor 4", ago=DAY)
    await memory.erase(first)
    assert await memory.ask("printer") == ["The printer is on floor 4"]
    await memory.store.log.seed([Entry(Place("discord:2:9"), Said("1", MINA, "A printer", 0))], estimate, 0)
    assert await memory.ask("printer", reach=Reach("discord:2", ("discord:2:9",))) == ["A printer"]


async def apart(store, model, pools):
    alone = [await ChannelIndexes(store.search, model).of(Reach(HERE.server, (pool,))) for pool in pools]
    return contents([index for one in alone for index in one])


@pytest.mark.parametrize("at_once", [2, 4096])
@pytest.mark.parametrize("move", ["joins its channel", "turns private", "changes its id"])
async def test_messages_that_move_to_another_pool_are_in_that_pools_reach(memory, monkeypatch, move, at_once):
    monkeypatch.setattr(changes, "_ROWS", at_once)
    session, embedder = "discord:1:99", HashEmbedder()
    before, after = {
        "joins its channel": (Place(session), Place(session, HERE.session)),
        "turns private": (Place(session, HERE.session), Place(session, HERE.session, private=True)),
        "changes its id": (Place(session), Place("discord:1:98")),
    }[move]
    await memory.say("Lockers", id="99")
    await memory.say("The locker code", "is 4711", "or so", at=before)
    await memory.index(embedder, before)
    others, indexes = PUBLIC.pools[1:], ChannelIndexes(memory.store.search, embedder.name)
    await indexes.of(Reach(HERE.server, (after.pool, before.pool, *others)))
    if move == "changes its id":
        await memory.store.sessions.move_channel(before.session, after.session)
    await memory.say("It opens to the left", at=after)
    await memory.index(embedder, after)
    for pool in (after.pool, before.pool):
        found = await indexes.of(Reach(HERE.server, (pool, *others)))
        assert contents(found) == await apart(memory.store, embedder.name, [pool])


@pytest.mark.parametrize("order", [1, -1])
async def test_a_quiet_channels_vectors_of_an_old_length_do_not_push_out_the_new_ones(memory, order):
    search = memory.store.search
    for place, length in ((CHANNELS[1], 8), (HERE, 16)):
        await memory.say(FACT, at=place)
        lacking, _ = await search.unembedded(place.pool, "model", 9)
        await search.add_vectors(HERE.server, place.pool, "model", dict.fromkeys(lacking, b"\1" * length))
    (index,) = await ChannelIndexes(search, "model").of(reach_of(CHANNELS[::order]))
    assert index.vectors.dimensions == 16


async def weighed(memory, text):
    """The question's terms in public, from an index without the closed channel and from one with it."""
    indexes, query, found = (
        ChannelIndexes(memory.store.search, ""),
        read_query(question(text), (), "UTC"),
        [],
    )
    holders = await memory.store.search.postings(HERE.server, list(query.terms))
    for _ in range(2):
        found.append(weigh_terms(query, scopes_of(await indexes.of(PUBLIC), question(text), "", query, holders), {}))
        await indexes.of(EVERYWHERE)
    return found


@pytest.mark.parametrize("closed", [Author("7", "Sam"), Author(MINA.id, "Sam")])
async def test_a_name_used_only_in_a_closed_channel_names_nobody_in_public(memory, closed):
    await memory.say("I prefer tea", by=Author("3", "Samantha"))
    await memory.say("I prefer coffee")
    await memory.say("Hello", by=closed, at=STAFF, ago=DAY)
    assert [[term.members for term in terms] for terms in await weighed(memory, "Sam")] == [[("3",)]] * 2


async def test_a_closed_channel_does_not_change_how_rare_a_common_word_is(memory, monkeypatch):
    for module in (scope, keywords):
        monkeypatch.setattr(module, "POSTINGS", 10)
    await memory.chatter(300, at=STAFF)
    await memory.say(*(["The locker", "Hello", "Bye", "Thanks"] * 50))
    alone, shared = await weighed(memory, "locker")
    assert alone == shared
