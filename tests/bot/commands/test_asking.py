"""`ask`, `search` with its filters, and `help NAME`."""

import asyncio
from dataclasses import replace

import pytest

from bot.commands.spec import commands
from bot.domain.audience import OPEN, Audience
from bot.domain.errors import ModelError, PlatformError
from bot.domain.messages import Author
from bot.domain.places import Place
from bot.domain.ports import Channel
from bot.settings.policy import SETTINGS, STRATEGY_NAMES
from tests.fakes.driver import QUESTION, canary, fact
from tests.fakes.fake_openai import Script
from tests.fakes.past import PastRig
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, text_of
from tests.fakes.world import shown

DAY = 86_400
STAFF, PRIVATE_THREAD = Place("discord:1:13"), Place("discord:1:14", RANDOM.session, private=True)


@pytest.fixture
async def rig():
    async with PastRig(default_reach="server", default_listen="all") as rig:
        rig.platform.listed[STAFF] = Channel(STAFF, "staff")
        rig.platform.hidden[JOON.id] = {STAFF}
        rig.platform.audience = {
            GENERAL.session: Audience(OPEN.roles, name="general"),
            RANDOM.session: Audience(OPEN.roles, name="random"),
            STAFF.session: Audience(members={MINA.id: frozenset()}, name="staff"),
        }
        for word, place in (("quokka", RANDOM), ("wombat", STAFF), ("numbat", PRIVATE_THREAD)):
            rig.source = await rig.say(f"The locker code is {word}", place, ADA, addressed=False)
        yield rig


async def asked(rig, by=MINA, place=GENERAL):
    answer = await rig.command("ask What is the locker code?", place, by)
    assert answer.private and not answer.announcement
    return {word for word in ("quokka", "wombat", "numbat") if word in text_of(rig.model.replies[-1])}


@pytest.mark.parametrize("strategy", ["hybrid", "window"])
async def test_ask_draws_on_what_the_caller_can_read_and_keeps_nothing(rig, strategy):
    await rig.command(f"strategy {strategy}")
    rig.model.reply = lambda request: "Ada gave it [1]."
    assert (await asked(rig), await asked(rig, JOON)) == ({"quokka", "wombat"}, {"quokka"})
    assert "Ada gave it [[1]](https://chat.invalid/" in (await rig.command("ask Locker code?")).text
    assert not rig.posted and await rig.held() == [] and "no reply" in (await rig.command("prompt")).text
    assert "- ask: " in (await rig.command("usage")).text


async def test_ask_keeps_to_this_place_under_a_narrower_reach(rig):
    await rig.command("set reach channel")
    assert (await asked(rig), await asked(rig, place=STAFF)) == (set(), {"wombat"})


@pytest.mark.parametrize("change", [{"sealed": True}, {"problem": "I was shut out"}, {"must_join": True}])
async def test_ask_leaves_out_a_channel_that_is_shared_or_that_the_bot_cannot_read(rig, change):
    rig.platform.listed[STAFF] = replace(rig.platform.listed[STAFF], **change)
    assert await asked(rig) == {"quokka"}


async def test_if_the_callers_channels_are_unknown_ask_has_what_this_place_may_recall(rig):
    async def down(*_):
        raise PlatformError("down")

    rig.platform.readable_by = down
    assert await asked(rig) == {"quokka"}


async def test_ask_starts_again_if_a_source_is_erased_meanwhile(rig):
    source = await rig.say("The locker code is dingo", RANDOM, addressed=False)

    async def reply(request):
        if "dingo" in text_of(request):
            rig.deleting = asyncio.create_task(rig.service.deleted(RANDOM, [source.id]))
            await asyncio.shield(rig.deleting)
            return "It is dingo."
        return "It is quokka."

    rig.model.reply = reply
    assert (await rig.command("ask What is the locker code?")).text == "It is quokka."


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("member-rate 1", "1 replies a minute"), ("daily-tokens 1", "budget"), ("respond off", "turned off")],
)
async def test_ask_keeps_to_the_servers_limits(rig, setting, cause):
    await rig.command(f"set {setting}")
    answers = [(await rig.command("ask Anything?")).text for _ in range(2)]
    assert cause in answers[1] and len(rig.model.replies) <= 1


async def test_a_failing_model_gives_ask_a_notice(rig):
    def fail(request):
        raise ModelError("the model is down")

    rig.model.reply = fail
    assert "the model is down" in (await rig.command("ask Anything?")).text


async def test_a_typed_ask_is_answered_in_private_and_holds_up_no_message(chat):
    await chat.start()
    word = await chat.tell(place := chat.session())
    chat.model.scripts.append(Script("For your eyes.", gate=(gate := asyncio.Event())))
    chat.say(place, f"!memory ask {QUESTION}", by=chat.joon)
    await chat.until(lambda: len(chat.model.replies) == 2, "the model to be asked")
    await chat.ask(place, fact(canary()))
    gate.set()
    (post,) = await chat.until(lambda: [p for p in chat.platform.posts if "For your eyes" in shown([p])], "the answer")
    assert word in chat.model.replies[1].prompt and (post.only_for is chat.joon or post.place.readers == [chat.joon])


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("printer", {"alpha", "beta", "gamma"}),
        ("printer from:Joon", {"alpha"}),
        ('from:"sol kim" printer', {"gamma"}),
        ("printer From:@Sol from:me", {"beta", "gamma"}),
        ("from:@Sol Kim printer", {"gamma"}),
        ("printer log in: called", {"alpha", "beta", "gamma"}),
        ("printer since:last week", {"beta", "gamma"}),
        ("since:Jan 20 printer until:25 January 2027", {"beta"}),
        ("printer in: #random since: 2027-01-26", {"gamma"}),
        ("printer from:Nobody", set()),
        ("in:#random printer", {"beta", "gamma"}),
        ("printer in:general", {"alpha"}),
        ("printer since:2027-01-26", {"gamma"}),
        ("printer until:2027-01-25", {"alpha", "beta"}),
        ("printer since:15d until:yesterday", {"beta"}),
        ("printer until:2027-01-25T07:00", {"alpha"}),
        ("printer until:Thursday since:Wednesday", {"gamma"}),
        ("printer since:February", {"gamma"}),
        ("in:#random since:2d", {"gamma"}),
    ],
)
async def test_search_takes_filters(rig, words, found):
    for word, place, by in (("alpha", GENERAL, JOON), ("beta", RANDOM, ADA), ("gamma", RANDOM, Author("4", "Sol Kim"))):
        await rig.say(f"The printer is called {word}", place, by, addressed=False)
        rig.now += 10 * DAY * (word != "gamma")
    text = (await rig.command(f"search {words}")).text
    assert {word for word in ("alpha", "beta", "gamma") if word in text} == found
    assert ("#random, " in text) == bool(found - {"alpha"})


async def test_the_bots_replies_are_found_only_in_their_own_channel_whatever_the_filter(rig):
    rig.model.reply = lambda request: "Try the zorblax."
    await rig.say("Any idea?", RANDOM)
    found = [(await rig.command("search zorblax in:#random", place)).text for place in (RANDOM, GENERAL)]
    assert ["zorblax" in text for text in found] == [True, False]


async def test_a_bad_filter_is_named_and_a_channel_out_of_reach_looks_like_none(rig):
    assert "such as 2026-05-08, Monday or 7d; got 'soon'" in (await rig.command("search code since:soon")).text
    assert "since must be before until" in (await rig.command("search code since:1d until:2d")).text
    hidden, missing = [(await rig.command(f"search code in:#{name}")).text for name in ("staff", "stuff")]
    assert hidden.replace("staff", "stuff") == missing and "no channel named" in missing
    assert "no channel named" in (await rig.command("search code in:#random사항")).text


async def test_help_explains_every_command_setting_and_strategy(rig):
    await rig.command("tokens 300 channel")
    for name in (*(one.name for one in commands()), *SETTINGS, *STRATEGY_NAMES):
        text = (await rig.command(f"help {name}", by=MINA)).text
        assert name in text and "did not work" not in text
    text = (await rig.command("help /memory Tokens")).text
    assert all(words in text for words in ("for admins", "Here: 300", "By default: 4000", "from 20 to 1,000,000"))
    assert "spend in a day" in (await rig.command("help daily tokens")).text
    assert "try `/memory help retention`" in (await rig.command("help retension")).text
