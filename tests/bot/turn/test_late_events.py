"""Events come late, twice and out of order. Old text stays out, and every message keeps its place."""

import asyncio
from dataclasses import replace
from itertools import permutations

import pytest

from bot.domain import limits
from bot.domain.errors import PlatformError
from bot.domain.messages import SOME_MEMBER, WITHHELD_FORWARD, Author, Entry, Incoming, Said
from bot.domain.ports import HistoryPage
from bot.import_export import seed
from tests.fakes.adapter_rig import until
from tests.fakes.rig import GENERAL, JOON, MINA, RANDOM, THREAD, Rig, text_of


async def everything_stored(rig):
    return " ".join(row[0] for row in await rig.store.database.read(lambda tx: tx.rows("SELECT body FROM texts")))


async def arrive(rig, said, place=GENERAL, addressed=True):
    await rig.service.receive(Incoming(place, said, addressed))
    await rig.service.idle()


def edited(rig, said, text):
    rig.now += 1
    return replace(said, text=text, edited=rig.now)


@pytest.mark.parametrize("order", list(permutations(range(3))))
async def test_messages_of_one_millisecond_stand_in_the_order_of_their_ids_with_their_own_replies(order):
    async with Rig(default_strategy="buffer") as rig:
        rig.model.reply = lambda request: "Re " + request.messages[-1].content[-2:]
        messages = [Said(str(1_400_000_000_000_000_000 + n), MINA, f"n{n}", rig.now) for n in range(3)]
        for index in order:
            await arrive(rig, messages[index])
        await rig.ask()
        earlier = [message.content for message in rig.model.replies[-1].messages[1:-1]]
        assert earlier == ["Mina: n0", "Re n0", "Mina: n1", "Re n1", "Mina: n2", "Re n2"]


async def test_an_edit_keeps_a_message_in_its_place_and_at_its_time():
    async with Rig(default_strategy="buffer", default_listen="all") as rig:
        messages = [Said(str(n), MINA, f"n{n}", rig.now) for n in range(3)]
        for said in messages:
            await arrive(rig, said, addressed=False)
        await rig.edit(messages[1], "changed")
        assert "Mina: n0\nMina: changed\nMina: n2" in await rig.ask()
        assert (await rig.store.history.find(GENERAL.session, "1")).time == messages[1].time


@pytest.mark.parametrize("addressed", [True, False])
async def test_a_message_that_its_edit_overtakes_is_stored_as_it_stands_now(addressed, tmp_path):
    async with Rig(tmp_path / "db", default_strategy="buffer", default_listen="all") as rig:
        first = rig.said("The code is 4821")
        rig.platform.history[GENERAL.session] = [now := edited(rig, first, "The code is secret")]
        await rig.service.edited(GENERAL, now)
        await rig.restart()
        await arrive(rig, first, addressed=addressed)
        assert len(rig.posted) == addressed
        assert "4821" not in (stored := await everything_stored(rig)) and "The code is secret" in stored


async def test_an_older_export_a_stale_read_and_a_stale_quote_bring_no_edited_text():
    async with Rig() as rig:
        root = replace(rig.said("The code is 4821", JOON), id="12")
        await rig.service.edited(GENERAL, edited(rig, root, "Never mind"))
        assert await seed(rig.core, [Entry(GENERAL, root)]) == {"edited since": 1}
        rig.platform.history[THREAD.session] = [root]
        await rig.ask(place=THREAD)
        await rig.ask(quoted=root)
        assert "4821" not in await everything_stored(rig)


async def test_an_edit_that_is_taken_back_stays_so_when_it_comes_last():
    async with Rig(default_strategy="buffer") as rig:
        said = await rig.say("Hello")
        slip = edited(rig, said, "The code is 4821")
        for version in (edited(rig, said, "Hello"), slip):
            await rig.service.edited(GENERAL, version)
        assert "4821" not in await everything_stored(rig)


@pytest.mark.parametrize("addressed", [True, False])
@pytest.mark.parametrize(
    "commands", [["forget-me confirm"], ["opt-out", "opt-in"], *([f"wipe {s} confirm"] for s in ("here", "server"))]
)
async def test_a_message_from_before_an_erasure_is_not_stored_after_it(commands, addressed):
    async with Rig(default_listen="all") as rig:
        late = rig.said("The code is 4821", Author("1", "Ada"))
        for words in commands:
            await rig.command(words)
        for _ in range(2):
            await arrive(rig, late, addressed=addressed)
        await rig.say("A new start", by=late.author)
        assert len(rig.posted) == 1 + addressed
        assert "4821" not in (stored := await everything_stored(rig)) and "A new start" in stored


async def test_a_wipe_turns_away_no_late_message_of_another_channel_and_no_import():
    async with Rig() as rig:
        late, exported = rig.said("Elsewhere"), rig.said("Imported")
        await rig.command("wipe channel confirm")
        await arrive(rig, late, RANDOM)
        await seed(rig.core, [Entry(GENERAL, exported)])
        assert "Elsewhere" in (stored := await everything_stored(rig)) and "Imported" in stored


@pytest.mark.parametrize("listen", ["addressed", "all"])
@pytest.mark.parametrize("opted_out", [False, True])
async def test_a_recent_message_that_is_edited_to_mention_the_bot_is_answered_once(listen, opted_out):
    async def edit_to_mention(said, text):
        await rig.service.edited(GENERAL, said := edited(rig, said, text))
        await arrive(rig, said)

    async with Rig(default_listen=listen) as rig:
        if opted_out:
            await rig.command("opt-out", by=MINA)
        old = await rig.say("Old", addressed=False)
        rig.now += limits.EDIT_SECONDS
        recent = await rig.say("Where is the mill?", addressed=False)
        await edit_to_mention(old, "Old!")
        await edit_to_mention(recent, recent.text)
        await edit_to_mention(recent, "Where is the old mill?")
        assert [post.request_id for post in rig.platform.posts.values()] == [recent.id]


@pytest.mark.parametrize("listen", ["addressed", "all"])
@pytest.mark.parametrize("state", ["waiting", "being answered", "overtaken", "opted out"])
async def test_a_request_that_is_edited_to_drop_the_mention_is_only_overheard(listen, state):
    async def reply(request):
        await gate.wait()
        return "Noted."

    async with Rig(default_listen=listen) as rig:
        gate, rig.model.reply = asyncio.Event(), reply
        if state == "opted out":
            await rig.command("opt-out", by=MINA)
        if state != "being answered":
            await rig.send("Hello", by=JOON)
        asked = rig.said("Where is the mill?", addressed=True)
        rig.platform.history[GENERAL.session] = [plain := replace(edited(rig, asked, asked.text), addressed=False)]
        if state != "overtaken":
            await rig.service.receive(Incoming(GENERAL, asked, True))
        await until(lambda: rig.model.replies)
        await rig.service.edited(GENERAL, plain)
        gate.set()
        await arrive(rig, asked)
        assert asked.id not in [post.request_id for post in rig.platform.posts.values()]
        assert ("mill" in await everything_stored(rig)) == (listen == "all" and state != "opted out")
        if state != "opted out":
            await rig.service.edited(GENERAL, again := edited(rig, asked, asked.text))
            await arrive(rig, again)
            assert [post.request_id for post in rig.platform.posts.values()].count(asked.id) == 1


@pytest.mark.parametrize("choice", ["opt-out", "forget-me confirm"])
async def test_the_model_sees_a_forward_of_a_member_who_wants_out_and_nothing_stores_it(choice):
    async with Rig(default_listen="all") as rig:
        theirs, other = rig.said("The code is 4821", JOON), rig.said("Lunch is at noon", Author("7", "Sol"))
        await rig.command(choice, by=JOON)
        rig.model.reply = lambda request: "It says 4821."
        assert "[forwarded from Joon]\nThe code is 4821" in await rig.ask("What is this?", forwards=(theirs, other))
        overheard = await rig.say("Look", addressed=False, forwards=(theirs,))
        await rig.service.edited(GENERAL, edited(rig, overheard, "Look again"))
        await seed(rig.core, [Entry(RANDOM, rig.said("Imported", forwards=(theirs,)))])
        stored = await everything_stored(rig)
        assert "4821" not in stored and "Joon" not in stored and rig.posted == ["It says 4821."]
        assert all(kept in stored for kept in ("What is this?", "Lunch is at noon", f"Look again\n{WITHHELD_FORWARD}"))


async def test_a_forward_by_an_unknown_member_is_stored_only_while_nobody_has_opted_out():
    async with Rig(default_listen="all") as rig:
        await rig.say("Look", forwards=(rig.said("Lunch is at noon", Author(SOME_MEMBER, "")),))
        await rig.command("opt-out", by=JOON)
        await rig.say("Look", forwards=(rig.said("The code is 4821", Author(SOME_MEMBER, "")),))
        assert "4821" not in (stored := await everything_stored(rig)) and "Lunch is at noon" in stored


async def test_an_overtaken_message_is_found_far_back_and_a_failed_read_is_no_acknowledgement():
    async def latest(place, limit):
        if failures and failures.pop():
            raise PlatformError("HTTP 503")
        return HistoryPage([now], 0) if limit > 100 else HistoryPage([], rig.now + 1)

    async with Rig(default_listen="all") as rig:
        first, failures, rig.platform.latest = rig.said("The code is 4821"), [True], latest
        await rig.service.edited(GENERAL, now := edited(rig, first, "The code is secret"))
        with pytest.raises(PlatformError):
            await arrive(rig, first, addressed=False)
        await arrive(rig, first, addressed=False)
        assert "The code is secret" in await everything_stored(rig)


async def test_an_opted_out_members_edits_and_deletes_reach_requests_that_wait_or_are_being_answered():
    async def reply(request):
        await gate.wait()
        return "Re " + request.messages[-1].content.rpartition(": ")[2]

    async with Rig() as rig:
        gate, rig.model.reply = asyncio.Event(), reply
        await rig.command("opt-out", by=MINA)
        answering, waiting = await rig.send("Monday"), await rig.send("The code is 4821")
        deleted = await rig.send("Oops", RANDOM)
        await until(lambda: len(rig.model.replies) == 2)
        await rig.edit(answering, "Friday")
        await rig.edit(waiting, "Never mind")
        await rig.service.deleted(RANDOM, [deleted.id])
        gate.set()
        await rig.service.idle()
        assert rig.posted == ["Re Friday", "Re Never mind"]
        assert not any("4821" in text_of(request) for request in rig.model.replies)
