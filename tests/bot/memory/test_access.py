"""Channels whose past members may not read, and channels that the bot loses and regains."""

import pytest

from bot.domain.audience import OPEN
from bot.domain.errors import CannotReadError, NoAccessError, NoSuchChannelError, PlatformError
from bot.memory.strategies import STRATEGIES
from tests.fakes import forgetting
from tests.fakes.driver import canary, fact
from tests.fakes.fake_discord import READ_HISTORY, VIEW_CHANNEL
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, Rig


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("place", [GENERAL, THREAD], ids=["channel", "thread"])
async def test_where_the_past_is_hidden_everybody_has_only_their_own_exchanges(strategy, place):
    async with Rig(":memory:", forgetting.HashEmbedder(), default_strategy=strategy, default_tokens=200) as rig:
        rig.model.derive, rig.model.reply = forgetting.derived, lambda request: "I hear zq2x."
        await rig.command("remember Mind zq3x", by=MINA)
        for _ in range(8):
            await rig.say(forgetting.sentence(["zq1x"]), place)
        await rig.work()
        rig.model.reply, rig.platform.hides_past = lambda request: "Noted.", lambda place: True
        rig.platform.history[THREAD.session] = [rig.said("I like zq4x")]

        await rig.say("I like zq5x", place, ADA)
        assert forgetting.canaries(await rig.ask("What do I like?", place, ADA)) == ["zq5x"]
        await rig.say("I like zq6x", place, JOON)
        answers = [await rig.command(words, place) for words in ("why", "prompt", "facts", "search like", "show")]
        shown = "".join(answer.text + "".join(file.data.decode() for file in answer.files) for answer in answers)
        assert forgetting.canaries(shown) == ["zq5x"] and "Read Message History" in answers[-1].text


async def lose_a_channel(rig):
    """Three messages in a channel and its thread, and two of them are deleted while the bot is out."""
    rig.platform.audience = {GENERAL.session: OPEN, RANDOM.session: OPEN}
    kept = await rig.say("I like zq1x", addressed=False)
    for word, place in (("zq2x", GENERAL), ("zq3x", THREAD)):
        await rig.say(f"I like {word}", place, addressed=False)
    await rig.service.access_lost(GENERAL.server, [GENERAL.session])
    rig.platform.history = {GENERAL.session: [kept], THREAD.session: []}
    rig.now += 60 * forgetting.DAY


async def recalled(rig, place):
    return set(forgetting.canaries(await rig.ask("What do I like?", place)))


def failing(error):
    async def read(*_):
        raise error("Refused")

    return read


async def test_a_lost_channel_feeds_nothing_until_the_bot_is_back_and_then_only_what_still_stands():
    async with Rig(default_listen="all", default_reach="server") as rig:
        await lose_a_channel(rig)
        assert await recalled(rig, RANDOM) == set()
        await rig.service.access_regained(GENERAL.server, [GENERAL.session])
        assert await recalled(rig, RANDOM) == {"zq1x"}


async def test_a_command_in_a_channel_that_the_bot_is_out_of_shows_nothing():
    async with Rig(default_listen="all") as rig:
        await lose_a_channel(rig)
        rig.platform.latest = failing(NoAccessError)
        assert not forgetting.canaries((await rig.command("search like")).text)
        assert "I was out of this channel" in (await rig.command("show")).text


async def test_the_mention_that_brings_the_bot_back_sees_nothing_that_was_deleted():
    async with Rig(default_listen="all") as rig:
        await lose_a_channel(rig)
        rig.platform.history[GENERAL.session].append(await rig.send("What do I like?"))
        await rig.service.idle()
        assert forgetting.canaries(rig.model.replies[-1].messages[-1].content) == ["zq1x"]
        assert not await rig.store.lost_access.all()


async def test_a_return_during_a_gap_is_found():
    async with Rig(default_listen="all") as rig:
        await lose_a_channel(rig)
        latest, rig.platform.latest = rig.platform.latest, failing(NoAccessError)
        await rig.reconnect()
        assert await rig.store.lost_access.all() == [GENERAL.session]
        rig.platform.latest = latest
        await rig.reconnect()
        assert not await rig.store.lost_access.all()


@pytest.mark.parametrize(
    ("error", "shown", "out"),
    [
        (PlatformError, set(), []),
        (NoAccessError, set(), [GENERAL.session]),
        (CannotReadError, {"zq1x", "zq2x", "zq3x"}, []),
    ],
)
async def test_a_failed_check_opens_a_channel_only_if_it_can_never_be_read(error, shown, out):
    async with Rig(default_listen="all", default_reach="server") as rig:
        await lose_a_channel(rig)
        await rig.service.access_regained(GENERAL.server, None)
        rig.platform.latest = failing(error)
        assert (await recalled(rig, RANDOM), await rig.store.lost_access.all()) == (shown, out)


@pytest.mark.parametrize(("error", "left"), [(NoSuchChannelError, 0), (NoAccessError, 3)])
async def test_a_channel_that_stays_missing_is_erased_after_the_grace_period(error, left):
    async with Rig(default_listen="all") as rig:
        await lose_a_channel(rig)
        rig.platform.latest = failing(error)
        for days, expected in ((0, 3), (6, 3), (2, left)):
            rig.now += days * forgetting.DAY
            await rig.reconnect()
            assert (await rig.store.history.held([GENERAL.session, THREAD.session]))[0] == expected


async def test_a_message_deleted_while_the_bot_was_out_is_erased_when_it_is_let_back_in(chat):
    platform = chat.platform
    await chat.start(reach="server", listen="all")
    kept, gone = canary(), canary()
    _, doomed = (chat.say(chat.random, fact(word), mention=None) for word in (kept, gone))
    await chat.until(lambda: chat.bot.stores(gone), "the messages to be stored")
    platform.remove_bot(chat.random) if platform.name == "slack" else platform.deny_bot(chat.random, VIEW_CHANNEL)
    doomed.deleted = True
    assert await chat.recalls(chat.session()) == set()
    platform.invite_bot(chat.random) if platform.name == "slack" else platform.deny_bot(chat.random, 0)
    await chat.erased(gone)
    assert (await chat.ask_until(chat.session(), lambda prompt: kept in prompt)).canaries == {kept}


@pytest.mark.only("discord")
async def test_discords_permission_decides_whether_the_past_is_hidden(chat):
    await chat.start()
    word = await chat.tell(chat.general)
    assert (await chat.ask(chat.general, by=chat.joon)).canaries == {word}
    denied = {"id": chat.platform.server, "type": 0, "allow": "0", "deny": str(READ_HISTORY)}
    chat.platform.channel_fields[chat.general.id] = {"permission_overwrites": [denied]}
    chat.platform.set_readers(chat.general, None)
    assert (await chat.ask(chat.general, by=chat.joon)).canaries == set()
    assert await chat.recalls(chat.general) == {word}
