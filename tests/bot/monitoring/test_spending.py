"""Every call counts toward the budgets, and nobody can use more than is theirs."""

import asyncio
from contextlib import suppress

import pytest

from bot.domain.errors import BudgetError, InputError, ModelError
from bot.domain.messages import Author
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.records import Settings
from bot.settings.budgets import BUDGET
from bot.settings.environment import parse_config
from storage.engine.migrate import upgrade
from storage.store import open_database
from tests.fakes.forgetting import HashEmbedder
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, Rig

SOL, THEIRS, DM = Author("9", "Sol"), Place("discord:2:20"), Place("discord:dm:30")


def account(rig, place, member=SOL.id):
    return rig.core.account(place, Settings(), member)


async def connect(rig, *servers):
    await rig.core.meter.strangers.connected("discord", servers, lambda _: True)


async def is_stranger(rig, place, member=SOL.id):
    return await account(rig, place, member).left() is not None


async def spend(account, tokens):
    with suppress(BudgetError):
        async with account.spending("reply", "gpt-4o-mini", tokens) as usage:
            await asyncio.sleep(0)
            usage.completion_tokens = usage.max_tokens or 0
        return tokens + usage.completion_tokens
    return 0


async def test_strangers_together_stay_within_one_budget_across_processes_and_removals(database_target):
    async with Rig(database_target) as one, Rig(database_target) as other:
        await connect(one, GENERAL.server)
        places = [Place(f"discord:{server}:{n}") for n in range(15) for server in (100 + n, "dm")]
        calls = [spend(account((one, other)[n % 2], place, str(n)), 96_000) for n, place in enumerate(places)]
        assert sum(await asyncio.gather(*calls)) == 1_900_000
        for place in places:
            await one.store.servers.drop(place.server)
        for words in ("set timezone Pacific/Kiritimati", "set daily-tokens off"):
            await one.command(words, THEIRS)
        assert await spend(other.core.account(THEIRS, await other.store.settings.at(THEIRS)), 96_000) == 0
        assert await spend(account(other, GENERAL), 5_000_000) == 5_000_000
        other.now += 86_400
        assert await spend(account(other, THEIRS), 96_000) == 100_000


async def test_a_strangers_answer_is_bounded_and_a_refusal_is_explained(caplog):
    async with Rig(strangers_daily_tokens="8k") as rig:
        await connect(rig, GENERAL.server)
        rig.model.reply = lambda request: Completion("Noted.", 500, 3500)
        await rig.say("Hello", THEIRS, SOL)
        await rig.say("Again", THEIRS, SOL)
        assert "not my operator's own" in rig.posted[-1] and "BACKSCROLL_OWN_SERVERS" in caplog.text
        assert "4,000 of 8,000 tokens used" in (await rig.command("usage", THEIRS)).text
        assert "4,000 of 8,000 tokens used" in (await rig.command("usage", Place("discord:3:30"))).text
        await rig.say("Hello")
        assert [request.max_tokens for request in rig.model.replies] == [4000, None]


@pytest.mark.parametrize(
    ("variables", "strangers"),
    [
        ({}, [False, True, False, True, False]),
        ({"own_servers": "discord:2"}, [False, False, False, True, False]),
        ({"allowed_servers": "1,2"}, [False, False, False, True, False]),
        ({"own_servers": "only 2"}, [True, False, True, True, True]),
        ({"strangers_daily_tokens": "off"}, [False] * 5),
    ],
)
async def test_the_operators_servers_are_the_first_the_owned_and_the_named(tmp_path, variables, strangers):
    async with Rig(tmp_path / "memory.db", **variables) as rig:
        await connect(rig, GENERAL.server)
        await rig.say("Hello", by=MINA)
        await rig.service.operator_owns("discord:3")
        await rig.service.joined(THEIRS.server)
        await rig.restart()
        await connect(rig, GENERAL.server, THEIRS.server, "discord:3")
        callers = [(GENERAL, SOL), (THEIRS, MINA), (Place("discord:3:1"), SOL), (DM, SOL), (DM, MINA)]
        assert [await is_stranger(rig, place, member.id) for place, member in callers] == strangers
        assert not await is_stranger(rig, Place("slack:T1:D1"))


async def test_an_upgrade_throttles_no_server_or_dm_that_was_in_use(database_target):
    async def old(tx):
        await upgrade(tx, 8)
        await tx.run("INSERT INTO sessions (session, server, channel, pool) VALUES ($1, $1, $1, $1)", DM.session)

    database = await open_database(database_target, "")
    await database.write(old)
    await database.close()
    async with Rig(database_target) as rig:
        await connect(rig, GENERAL.server)
        places = DM, GENERAL, Place("discord:dm:31")
        assert [await is_stranger(rig, place) for place in places] == [False, False, True]


async def test_a_bot_that_starts_in_no_server_takes_only_its_first_invitation_as_the_operators():
    async with Rig() as rig:
        await rig.service.connected("discord", [])
        assert await is_stranger(rig, DM)
        for place in (GENERAL, THEIRS):
            await rig.service.joined(place.server)
        assert [await is_stranger(rig, place) for place in (GENERAL, THEIRS)] == [False, True]


@pytest.mark.parametrize(("later", "stranger"), [(60, False), (86_400, True)])
async def test_another_shards_first_connection_counts_only_at_the_start(later, stranger):
    async with Rig() as rig:
        for place in (GENERAL, THEIRS):
            await rig.core.meter.strangers.connected("discord", [place.server], place.server.__eq__)
            rig.now += later
        assert await is_stranger(rig, THEIRS) == stranger


@pytest.mark.parametrize(
    "variables",
    [
        {"default_daily_tokens": "1M"},
        {"default_daily_tokens": "$0.15"},
        {"default_daily_tokens": "9M", "max_daily_tokens": "$0.15"},
    ],
)
async def test_one_member_leaves_a_quarter_of_the_budget_except_in_a_dm(variables):
    async with Rig(**variables) as rig:
        mina = account(rig, GENERAL, MINA.id)
        assert await mina.left() == pytest.approx(750_000, abs=1)
        assert [await spend(mina, tokens) for tokens in (900_000, 749_990, 20)] == [0, 749_990, 0]
        await rig.say("Hello", by=MINA)
        assert "your share" in rig.posted[-1]
        await rig.ask(by=JOON)
        assert await spend(account(rig, DM, ADA.id), 999_000) == 999_000


@pytest.mark.parametrize("recovers", [True, False])
async def test_a_try_that_breaks_off_is_charged_and_a_refused_one_is_not(recovers):
    def reply(request):
        request.on_lost_try(Completion("", 1000, 40))
        if not recovers:
            raise ModelError("the answer broke off")
        return Completion("Noted.", 1000, 60)

    async with Rig(default_daily_tokens="10k") as rig:
        rig.model.reply = reply
        await rig.say("Hello")
        shown = (await rig.command("usage")).text
        assert "failed try: 1,040 tokens" in shown and f"{2100 if recovers else 1040:,} of 10,000 tokens used" in shown


@pytest.mark.parametrize(("prices", "cost"), [("", "$0.0935"), ("gpt-6-luna=2/8/0.2/3", "$1.82")])
async def test_cached_and_cache_write_tokens_have_their_own_prices(prices, cost):
    async with Rig(model="gpt-6-luna", prices=prices) as rig:
        rig.model.reply = lambda _: Completion(
            "Noted.", 900_000, 100_000, cached_tokens=600_000, cache_write_tokens=300_000
        )
        await rig.say("Hello")
        assert f"cost {cost}" in (await rig.command("usage")).text


@pytest.mark.parametrize(
    ("meaning", "spellings"),
    [
        ("2,000,000 tokens", ["2M", "2m", "2 million", "2,000,000", "2 000 000", "2_000_000", "2000K tokens"]),
        ("1,500 tokens", ["1.5k", "1500"]),
        ("$5.00", ["$5", "5$", "5 USD", "US$ 5.00", "5 dollars"]),
        ("$0.50", ["$.5", "$0.50"]),
        (None, ["", "$", "k", "-5", "1.5", "2.000", "1,5M", "€5", "$5$", "$5 tokens", "nan", "9999B"]),
    ],
)
def test_a_budget_is_read_as_people_write_it(meaning, spellings):
    for text in spellings:
        if meaning:
            assert str(BUDGET.parse("it", text)) == str(BUDGET.parse("it", meaning)) == meaning
        else:
            with pytest.raises(InputError, match="such as 500k or 2M"):
                BUDGET.parse("it", text)


async def test_a_budget_in_dollars_needs_the_models_price():
    async with Rig(model="llama") as rig:
        assert "price of llama" in (await rig.command("set daily-tokens $5")).text
        with pytest.raises(InputError, match="BACKSCROLL_PRICES"):
            parse_config(rig.environment | {"BACKSCROLL_MAX_DAILY_TOKENS": "$5"})


async def test_remote_embeddings_are_charged_for_messages_and_for_questions():
    embedder = HashEmbedder()
    embedder.name = "text-embedding-3-small"
    async with Rig(embedder=embedder) as rig:
        await rig.say("The locker code is 4711")
        await rig.work()
        await rig.command("search locker code", by=JOON)
        rows = await rig.store.ledger.spending(GENERAL.server)
        assert {row.member for row in rows if row.purpose == "embedding"} == {"", JOON.id}
