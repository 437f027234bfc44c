"""From extraction to prompt on both databases, with a model that reads `subject | relation | object`."""

import json
import re
from itertools import count
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from bot.background import extract
from bot.background.job import Job
from bot.domain.audience import Reach
from bot.domain.errors import ModelError
from bot.domain.messages import Author, Entry, Message, Said
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.domain.transcript import heading_cost, total
from bot.memory.facts.lookup import facts_about, newest_facts
from bot.memory.prompt import budget
from bot.memory.strategies.facts import entity, graph
from bot.memory.strategies.view import View
from bot.monitoring.metrics import Metrics
from bot.monitoring.spending import Account, Meter
from bot.settings.environment import Config
from bot.settings.policy import Rules
from storage.store import Store

PUBLIC, PRIVATE = Place("discord:1:10"), Place("discord:1:20")
MINA, JOON = Author("1", "Mina"), Author("2", "Joon")
POLICY = Rules("model").policy(PUBLIC, ())


def tokens(text):
    return len(text) // 3 + 1


def read_triples(chat):
    found = re.findall(r"^\[(\d+)\] [^:]+: (.+) \| (.+) \| (.+)$", chat, re.MULTILINE)
    return json.dumps([dict(zip(("message", "subject", "relation", "object"), row, strict=True)) for row in found])


class World:
    def __init__(self, store):
        self.store, self.numbers, self.chats = store, count(1), []
        self.answer = self.read

    async def read(self, chat):
        return Completion(read_triples(chat))

    async def complete(self, request):
        self.chats.append(request.messages[-1].content)
        return await self.answer(self.chats[-1])

    def context_window(self, _):
        return 8000

    async def say(self, *texts, by=MINA, place=PUBLIC, time=None, derive=True):
        ids = [next(self.numbers) for _ in texts]
        said = [Said(str(n), by, text, time or 1_700_000_000 + n) for n, text in zip(ids, texts, strict=True)]
        await self.store.log.seed([Entry(place, one) for one in said], tokens, 0)
        if derive:
            await self.derive(place)
        return str(ids[-1])

    async def derive(self, place=PUBLIC):
        account = Account(Meter(self.store, lambda: 0, Metrics(), Config(Rules("model"))), place.server, POLICY)
        for _ in range(200):
            job = Job(self.store, place, POLICY, tokens, self, "model", None, account, 0, AsyncMock(return_value=set()))
            if not await extract.step(job):
                return
        pytest.fail("the extraction never ends")

    async def erase(self, *ids):
        await self.store.eraser.erase(Selection(PUBLIC.server, external_ids=ids), thorough=False, jobs_due=())

    async def ask(self, text, by=MINA, places=(PUBLIC,), after=()):
        reach = Reach(PUBLIC.server, tuple(place.pool for place in places))
        return await facts_about(self.store, reach, message(text, by), after)

    async def everything(self):
        return shown(await newest_facts(self.store, Reach(PUBLIC.server, (PUBLIC.pool,)), 100))


def message(text, by=MINA, id=0):
    return Message(
        id, PUBLIC.session, "", "user", "addressed", by.id, by.name, text, tokens(text) + 3, 0, 0, None, None
    )


def shown(facts):
    return [f"{'was: ' * fact.superseded}{fact.topic} {fact.relation} {fact.object}" for fact in facts]


@pytest.fixture
def world(database):
    return World(Store(database))


async def test_a_newer_fact_supersedes_an_older_and_both_keep_time_and_source(world):
    old, new = await world.say("I | live in | Ilsan"), await world.say("I | moved to | Busan")
    facts = await world.ask("Where do I live?")
    assert shown(facts) == ["Mina lives in Busan", "was: Mina lives in Ilsan"]
    assert [(fact.external_id, fact.time) for fact in facts] == [(new, 1_700_000_002), (old, 1_700_000_001)]
    assert "was: Mina lives in Ilsan" in shown(await world.ask("Who is in Ilsan?", JOON))


async def test_an_older_message_that_is_imported_later_supersedes_nothing(world):
    await world.say("I | live in | Busan")
    await world.say("I | live in | Ilsan", time=1_600_000_000)
    assert await world.everything() == ["Mina lives in Busan", "was: Mina lives in Ilsan"]


async def test_likes_add_up_until_one_is_taken_back(world):
    await world.say("I | like | tea", "I | like | jazz", "I | love | tea", "I | hate | jazz")
    assert await world.everything() == ["Mina dislikes jazz", "Mina likes tea", "was: Mina likes jazz"]


async def test_a_fact_that_has_ended_does_not_revive_the_one_before(world):
    await world.say("I | work at | Globex", "I | work at | Initech", "I | no longer work at | Initech")
    current = [fact for fact in shown(await world.ask("Globex?", JOON)) if not fact.startswith("was")]
    assert current == ["Mina no longer works at Initech"]


async def test_erasing_the_newer_fact_revives_the_older_from_the_same_batch(world):
    newer = await world.say("I | live in | Ilsan", "I | moved to | Busan")
    await world.erase(newer)
    assert await world.everything() == []
    await world.derive()
    assert await world.everything() == ["Mina lives in Ilsan"]
    assert "Busan" not in world.chats[-1]


async def test_erased_facts_leave_no_row_and_no_bytes(world, tmp_path):
    await world.erase(await world.say("I | live in | Zanzibarton"))
    for table in ("facts", "fact_keys", "extractions", "extraction_marks"):
        assert await world.store.database.read(lambda tx, table=table: tx.value(f"SELECT count(*) FROM {table}")) == 0
    await world.store.eraser.purge()
    assert await world.store.database.scrub()
    assert not any(b"zanzibarton" in file.read_bytes().lower() for file in tmp_path.iterdir())  # SQLite's files


async def test_a_batch_that_is_erased_while_the_model_reads_it_is_not_stored(world):
    secret = await world.say("I | like | tea", "I | live in | Busan", derive=False)

    async def erase_meanwhile(chat):
        await world.erase(secret)
        return await world.read(chat)

    world.answer = erase_meanwhile
    await world.derive()
    assert await world.everything() == ["Mina likes tea"]


async def test_a_private_fact_affects_nothing_in_public(world):
    await world.say("I | live in | Ilsan")
    await world.say("I | moved to | Busan", "I | am called | Nightowl", place=PRIVATE)
    assert shown(await world.ask("Where does Mina live? Busan?")) == ["Mina lives in Ilsan"]
    assert await world.ask("Who is Nightowl?") == []
    both = shown(await world.ask("Where does Mina live?", places=(PUBLIC, PRIVATE)))
    assert both[0] == "Mina (Nightowl) lives in Busan"


async def test_a_reach_of_one_session_leaves_out_its_threads(world):
    await world.say("I | like | tea", place=Place("discord:1:11", PUBLIC.session))
    assert await world.everything() == ["Mina likes tea"]
    assert await newest_facts(world.store, Reach(PUBLIC.server, (PUBLIC.pool,), PUBLIC.session), 9) == []


async def test_namesakes_are_two_people_and_a_renamed_member_is_one(world):
    other = Author("3", "Mina")
    await world.say("I | live in | Ilsan")
    await world.say("I | live in | Lyon", by=other)
    await world.say("I | moved to | Busan", by=Author(MINA.id, "Minnie"))
    assert await world.everything() == ["Minnie lives in Busan", "Mina#2 lives in Lyon", "was: Minnie lives in Ilsan"]
    assert shown(await world.ask("Where do I live?", Author("3", "Mina#2"))) == ["Mina#2 lives in Lyon"]


async def test_a_member_is_the_person_of_that_name_in_lines_imported_without_ids(world):
    await world.say("I | live in | Ilsan", by=Author("Mina", "Mina"))
    assert shown(await world.ask("Where do I live?")) == ["Mina lives in Ilsan"]
    await world.say("I | moved to | Busan")
    assert "was: Mina lives in Ilsan" in shown(await world.ask("Ilsan?", JOON))


async def test_a_member_is_found_by_the_name_that_they_gave(world):
    await world.say("my name | is | Sam", "I | live in | Ilsan", by=Author("5", "xX_gamer"))
    await world.say("Sam | moved to | Busan", by=JOON)
    first, *rest = await world.ask("Where does Sam live?")
    assert (first.claim, first.footnote("UTC")) == ("lives in Busan", "2023-11-14, said by Joon")
    assert "was: xX_gamer (Sam) lives in Ilsan" in shown(rest)


async def test_two_peoples_dogs_are_two_dogs(world):
    await world.say("my dog | is called | Rex")
    await world.say("my dog | is called | Bo", by=JOON)
    assert shown(await world.ask("What is my dog called?")) == ["Mina's dog is named Rex", "Joon's dog is named Bo"]


async def test_a_question_reaches_one_hop_and_no_stranger(world):
    await world.say("I | work at | Globex", "Globex | is in | Seoul", "Initech | is in | Austin")
    assert shown(await world.ask("Where is my office?")) == ["Mina works at Globex", "Globex is located in Seoul"]


async def test_a_follow_up_is_about_what_was_just_named(world):
    await world.say("Sara | works at | Globex")
    assert await world.ask("and where does she work?") == []
    after = [message("Have you met Sara?", id=9)]
    assert shown(await world.ask("and where does she work?", after=after)) == ["Sara works at Globex"]


@pytest.mark.parametrize(
    ("name", "question"),
    [("민아", "민아는 어디 살아?"), ("田中", "田中さんはどこ？"), ("王", "王住在哪里"), ("Sara", "Sara는?")],
)
async def test_a_name_is_found_with_a_particle_glued_to_it(world, name, question):
    await world.say(f"{name} | lives in | Busan", by=JOON)
    assert shown(await world.ask(question)) == [f"{name} lives in Busan"]


async def test_an_old_standing_fact_is_not_crowded_out(world):
    await world.say("I | live in | Ilsan", "I | am allergic to | nuts", *(f"I | like | song{n}" for n in range(150)))
    assert shown(await world.ask("Where do I live?"))[0] == "Mina lives in Ilsan"
    assert shown(await world.ask("What is Mina allergic to?", JOON))[0] == "Mina is allergic to nuts"


async def test_each_persons_message_is_read_once_and_the_bots_never(world):
    await world.say("I | live in | Atlantis", by=Author("9", "Bot", True, True))
    await world.say(*(f"I | like | song{n}" for n in range(30)))
    await world.derive()
    assert [chat.count("\n") + 1 for chat in world.chats] == [12, 12, 6]
    assert await world.store.facts.count([PUBLIC.session]) == 30


async def test_a_hopeless_batch_is_tried_twice_and_blocks_nothing(world):
    async def babble(_):
        return Completion("As a language model {")

    world.answer = babble
    await world.say("I | like | tea", "I | like | rum")
    assert len(world.chats) == 2
    world.answer = world.read
    await world.say("I | like | jazz")
    assert await world.everything() == ["Mina likes jazz"]


async def test_a_message_that_the_server_refuses_costs_only_itself(world):
    async def filtered(chat):
        if "poison" in chat:
            raise ModelError("refused")
        return await world.read(chat)

    world.answer = filtered
    await world.say("I | like | tea", "I | like | poison", "I | like | jazz")
    assert await world.everything() == ["Mina likes jazz", "Mina likes tea"]


async def test_an_outage_loses_no_batch(world):
    async def down(_):
        raise ModelError("down")

    world.answer = down
    with pytest.raises(ModelError):
        await world.say("I | like | tea")
    world.answer = world.read
    await world.derive()
    assert await world.everything() == ["Mina likes tea"]


async def test_messages_past_the_end_of_a_cut_off_answer_are_read_next(world):
    async def cut_off(chat):
        return Completion(read_triples(chat)[:100], truncated=len(read_triples(chat)) > 100)

    world.answer = cut_off
    await world.say("I | like | tea", "I | like | rum", "I | like | jazz")
    assert len(await world.everything()) == 3


@pytest.mark.parametrize("strategy", [graph, entity])
@pytest.mark.parametrize("limit", [20, 120, 400])
async def test_a_strategy_keeps_to_its_limit_with_the_best_facts_first(world, strategy, limit):
    await world.say("I | live in | Busan", *(f"I | like | song{n}" for n in range(40)))
    last = [message("hello " * 200, id=99)]

    async def newest(*_):
        return last

    source = SimpleNamespace(newest=newest, facts=lambda _: world.ask("Where do I live?"))
    memory = await strategy(View(source, POLICY, message("Where do I live?"), limit, 8000, tokens))
    spent = tokens(memory.facts) + heading_cost(budget.FACTS, tokens) if memory.facts else 0
    assert spent + total(memory.recent) <= limit
    assert ("Busan" in memory.facts) == (limit > 20)
    assert all(fact.object in memory.facts for fact in memory.fact_sources)
    assert memory.recent or limit == 20


async def test_a_served_model_is_taken_at_its_word(world):
    await world.say("party | is scheduled for | Friday", "party | is located in | March")
    assert {"party is scheduled for Friday", "party is located in March"} == set(await world.everything())
