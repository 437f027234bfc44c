"""An ignored member feeds nobody else's answers, by any way into memory."""

from dataclasses import replace

import pytest

from bot.cli.mcp_tools import SessionTools
from bot.domain.commands import Call
from bot.domain.mentions import Mention
from bot.domain.messages import Naming
from bot.domain.places import Place
from tests.bot.cli.test_restore import Site
from tests.fakes.forgetting import canaries, derived
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, THREAD, Rig, calling, text_of

IGNORE, UNIGNORE = (f"/knowledge {word} <@{JOON.id}>" for word in ("ignore", "unignore"))


@pytest.fixture
async def rig(database_target):
    async with Rig(database_target, default_listen="all", default_notes="anyone") as rig:
        rig.model.derive = derived
        yield rig


async def hear(rig, text, by=JOON, place=GENERAL, **fields):
    return await rig.say(text, place, by, addressed=False, **fields)


async def fillers(rig, count, by=ADA):
    for number in range(count):
        await rig.send(f"Remark {number} on the weather, and on a long lunch by the river", by=by, addressed=False)
    await rig.service.idle()
    await rig.work()


async def seen(rig, by=MINA):
    """Returns the words that each way into memory gives."""
    rig.model.reply = lambda request: "Hello."
    found = {"prompt": await rig.ask("What do we like?", by=by), "thread": await rig.ask("We like?", THREAD, by)}
    found["search"] = (await rig.command("search like", by=by)).text
    await rig.command("catch-up 1d", by=by)
    found["catch-up"] = text_of(rig.model.replies[-1])
    for call in (calling("search", query="like"), calling("read", channel="here"), calling("catch_up")):
        rig.model.reply = lambda request, call=call: "Hello." if request.steps else call
        found[call.calls[0].name + " tool"] = await rig.ask("Hm, anything else?", by=by)
    if by == MINA:
        found["mcp"] = await SessionTools(rig.core, [GENERAL]).call("read", {"channel": "10"})
    return {way: set(canaries(text)) for way, text in found.items()}


async def test_their_words_are_left_out_wherever_they_stand_and_come_back(rig):
    await hear(rig, "I like zq1x")
    await rig.command("remember We like zq2x", by=JOON)
    forwards = rig.said("I like zq3x", JOON), rig.said("I like zq4x", ADA)
    root = await hear(rig, "I like zq5x", ADA, forwards=forwards)
    await rig.service.edited(GENERAL, replace(root.with_title("zq6x"), naming=Naming(JOON.id, rig.now)))
    for by, reply in ((JOON, "You like zq7x."), (ADA, "Joon likes zq1x, and zq8x."), (ADA, "Maybe zq9x.")):
        rig.model.reply = lambda request, reply=reply: reply
        await rig.say("Well?", by=by)
    theirs = {"zq1x", "zq2x", "zq3x", "zq6x", "zq7x", "zq8x"}
    await rig.command(IGNORE)
    await rig.restart()
    for way, words in (await seen(rig)).items():
        assert not words & theirs and "zq5x" in words, way
    assert (others := await seen(rig))["read tool"] == others["mcp"] == {"zq4x", "zq5x", "zq9x"}
    assert (await seen(rig, JOON))["read tool"] >= theirs
    assert "Joon" in (await rig.command("/knowledge list")).text
    assert "Joon" not in (await rig.command("/knowledge list", by=MINA)).text
    await rig.command(UNIGNORE)
    assert (await seen(rig))["read tool"] >= theirs
    assert (await rig.command("audit")).text.count("ignore") == 2


@pytest.mark.parametrize("strategy", ["summary", "graph"])
async def test_what_was_derived_from_them_goes_at_once_and_the_rest_is_kept(rig, strategy):
    for words in (f"set strategy {strategy}", "set tokens 300"):
        await rig.command(words)
    await hear(rig, "I like zq1x")
    await hear(rig, "I like zq2x", ADA)
    await fillers(rig, 20)

    async def known():
        return set(canaries(await rig.ask("What do Joon and Ada like?")))

    assert await known() == {"zq1x", "zq2x"}
    await rig.command(IGNORE)
    assert "zq1x" not in await known()
    await rig.work()
    assert await known() == {"zq2x"}
    await rig.command(UNIGNORE)
    await rig.work()
    assert await known() == {"zq1x", "zq2x"}


async def test_shared_points_on_their_words_are_not_used_for_others(rig):
    await hear(rig, "I like zq1x")
    await hear(rig, "I like zq2x", ADA)
    await fillers(rig, 130)
    rig.model.derive = lambda request: f"- Liked: {' '.join(canaries(text_of(request)))} [1, 2]"
    await rig.command(IGNORE)
    for by, words in ((JOON, {"zq1x", "zq2x"}), (MINA, {"zq2x"})):
        await rig.command("catch-up 1d", by=by)
        assert set(canaries(text_of(rig.model.replies[-1]))) == words


async def test_a_flood_crowds_out_no_match_and_a_message_that_is_replied_to_is_still_quoted(rig):
    await hear(rig, "Somebody set the code of our old locker to zq1x last spring", ADA)
    for number in range(80):
        rig.now += 3600
        last = await rig.send(f"The locker code is zq{number + 2}x", by=JOON, addressed=False)
    await rig.command(IGNORE)
    assert canaries((await rig.command("search locker code", by=MINA)).text) == ["zq1x"]
    assert canaries(await rig.ask("What is the locker code?", THREAD)) == ["zq1x"]
    rig.model.reply = lambda request: "I doubt zq81x."
    assert "zq81x" in await rig.ask("Is this true?", quoted=last)
    assert "zq81x" not in await rig.ask(by=ADA)


async def test_a_thread_that_they_began_is_shown_without_its_root_and_its_title(rig):
    root = await hear(rig, "Trouble with zq1x")
    thread = Place(f"{GENERAL.server}:{root.id}", GENERAL.session)
    rig.platform.history[thread.session] = [root]
    await hear(rig, "The locker code is zq2x", ADA, thread)
    await rig.command(IGNORE)
    for place in (thread, THREAD):
        assert canaries(await rig.ask("What is the locker code?", place)) == ["zq2x"]


async def test_it_outlasts_the_restore_of_a_backup_that_has_their_words_in_replies_and_a_summary(tmp_path):
    site = Site(tmp_path)
    async with site.rewound() as (rig, _):
        await rig.command(f"/knowledge ignore <@{MINA.id}>")
    async with site.rig as rig:
        await rig.command("tokens 2000")
        assert "wombat" not in await rig.ask("What is the pin?", by=ADA)
        assert "wombat" in await rig.ask("What is my pin?")


async def test_bad_input_is_answered_clearly_and_changes_nothing():
    async with Rig() as rig:
        await rig.command(f"set staff <@{MINA.id}> <@{ADA.id}>")
        me = Mention("member", "0", f"@{rig.core.own_name(GENERAL)}")
        for by, words, cause in [
            (MINA, "ignore", "missing"),
            (MINA, "ignore <@3> <@4>", "one member"),
            (MINA, "ignore <@&5>", "a role"),
            (MINA, "ignore Nobody", "not a mention"),
            (MINA, "ignore 123456789012345678", "no member with the id"),
            (MINA, f"ignore {me.text}", "that is me"),
            (MINA, "ignore @Ada", "only an admin"),
            (MINA, "unignore @Joon", "do not ignore"),
            (JOON, "ignore @Ada", "staff"),
        ]:
            mentions = (me, *(Mention("member", one.id, f"@{one.name}") for one in (ADA, JOON)))
            answer = await rig.service.command(Call(GENERAL, by, False, f"/knowledge {words}", mentions=mentions))
            assert cause in answer.text.lower(), words
        assert not await rig.store.ignored.of_server(GENERAL.server)


async def test_an_earlier_reply_that_repeats_a_forward_of_their_words_is_left_out(rig):
    await hear(rig, "Hello")
    await hear(rig, "Look", ADA, forwards=(rig.said("I like zq1x", JOON),))
    rig.model.reply = lambda request: "Somebody likes zq1x."
    await rig.say("Well?", by=ADA)
    await rig.command(IGNORE)
    assert "zq1x" not in await rig.ask()
