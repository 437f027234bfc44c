"""After a gap, nothing that is stored is used before the platform has confirmed it, and a sweep checks the rest."""

import asyncio
from dataclasses import replace

import pytest

from bot.domain.audience import OPEN
from bot.domain.errors import NoSuchChannelError, PlatformError, RateLimitError
from bot.domain.messages import Attachment, Naming
from bot.domain.places import Place
from bot.domain.ports import Checked
from bot.forgetting import offline_changes
from bot.forgetting.confirming import doubtful
from bot.memory.api import CONFIRM_SECONDS
from bot.memory.strategies import STRATEGIES
from tests.fakes import forgetting
from tests.fakes.forgetting import canaries
from tests.fakes.past import PastPlatform, PastRig
from tests.fakes.rig import GENERAL, JOON, RANDOM, calling, text_of


class Checking(PastPlatform):
    check_size = 10

    def __init__(self):
        super().__init__()
        self.gone, self.edits, self.checks, self.failure = set(), {}, [], None
        self.blank, self.gone_places = set(), set()

    async def check(self, place, ids, *, urgent, optional):
        if self.failure:
            raise self.failure
        if place in self.gone_places:
            return None
        self.checks.append(page := set(sorted(ids)[-self.check_size :]))
        changed = [self.edits[one] for one in page & self.edits.keys()]
        return Checked(page - self.gone, page & self.gone, changed, self.blank)


def new_rig(**variables):
    rig = PastRig(":memory:", forgetting.HashEmbedder(), default_listen="all", default_reach="server", **variables)
    rig.platform = Checking()
    rig.platform.audience = {GENERAL.session: OPEN, RANDOM.session: OPEN}
    rig.model.derive = forgetting.derived
    return rig


async def changed_while_away(rig, newer=0):
    """Of three messages one stands, one is deleted and one is edited."""
    _, deleted, edited = [await rig.say(forgetting.sentence([f"zq{n}x"]), addressed=False) for n in (1, 2, 3)]
    for number in range(newer):
        await rig.say(f"Remark {number} on the weather", by=JOON, addressed=False)
    await rig.work()
    rig.platform.gone.add(deleted.id)
    rig.platform.edits[edited.id] = replace(edited, text="Never mind", edited=rig.now + 1)
    await rig.reconnect(sweep=False)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("newer", [0, 40])
async def test_no_strategy_shows_what_changed_while_the_bot_was_away(strategy, newer):
    async with new_rig(default_strategy=strategy, default_tokens=300) as rig:
        await changed_while_away(rig, newer)
        assert set(canaries(await rig.ask("What do I like?"))) in ([{"zq1x"}, set()] if newer else [{"zq1x"}])


@pytest.mark.parametrize("command", ["search like", "facts", "catch-up 7d", "ask What do I like?"])
async def test_no_command_shows_what_changed_while_the_bot_was_away(command):
    async with new_rig(default_strategy="graph") as rig:
        rig.model.reply = text_of
        await changed_while_away(rig)
        shown = canaries((await rig.command(command)).text)
        await rig.work()  # Facts go with any message of the batch that they were read from, and are read again.
        assert shown in ([], ["zq1x"]) and canaries((await rig.command(command)).text) == ["zq1x"]


async def test_why_and_prompt_leave_out_what_changed_while_the_bot_was_away():
    async with new_rig() as rig:
        deleted = await rig.say("I like zq2x", addressed=False)
        await rig.say("And I like zq1x")
        rig.platform.gone.add(deleted.id)
        await rig.reconnect(sweep=False)
        assert not (await rig.command("prompt")).files and "zq2x" not in (await rig.command("why")).text


@pytest.mark.parametrize("call", [calling("search", query="like"), calling("read", channel="general")])
async def test_no_look_up_shows_what_changed_while_the_bot_was_away(call):
    async with new_rig() as rig:
        rig.platform.audience[GENERAL.session] = replace(OPEN, name="general")
        await changed_while_away(rig, 30)
        rig.model.reply = lambda request: "Done." if request.steps else call
        assert canaries(await rig.ask("Hello", RANDOM)) == ["zq1x"]


@pytest.mark.parametrize("error", [PlatformError, RateLimitError])
async def test_what_cannot_be_confirmed_is_left_out_and_kept(error, monkeypatch):
    monkeypatch.setattr("bot.forgetting.confirming._MOST_WANTED", 0)
    async with new_rig() as rig:
        await changed_while_away(rig)
        rig.platform.failure = error("Not now")
        assert not canaries(await rig.ask("What do I like?"))
        rig.platform.failure = None
        assert canaries(await rig.ask("What do I like?")) == ["zq1x"]


async def test_a_reply_waits_out_no_rate_limit_for_another_sessions_messages():
    async with new_rig() as rig:
        await changed_while_away(rig)
        rig.platform.failure = RateLimitError("Not now")
        async with asyncio.timeout(CONFIRM_SECONDS - 0.5):
            assert not canaries(await rig.ask("What do I like?", RANDOM))


async def test_a_long_search_for_commands_holds_no_turn_beyond_the_first_seconds():
    async with new_rig() as rig:
        await rig.connect()
        await rig.connect()
        assert await rig.store.backfills.has_unread_commands(GENERAL.server, rig.now)
        assert not await rig.store.backfills.hurry_gap(GENERAL, rig.now)


async def test_a_message_is_confirmed_once_for_each_gap():
    async with new_rig() as rig:
        await changed_while_away(rig)
        for _ in range(2):
            await rig.ask("What do I like?")
        assert len(rig.platform.checks) == 1


@pytest.mark.parametrize("by", ["a reader", "the sweep"])
async def test_one_read_confirms_a_wanted_message_with_the_few_that_follow_it(by):
    async with new_rig() as rig:
        await changed_while_away(rig, 1)
        oldest = (await rig.store.sweeps.before(GENERAL.session, float("inf"), 9))[-1]
        if by == "a reader":
            assert not await doubtful(rig.core, GENERAL, [oldest.id], CONFIRM_SECONDS)
        else:
            await rig.store.sweeps.hurry([oldest])
        await offline_changes.sweep(rig.core, rig.platform)
        assert list(map(len, rig.platform.checks)) == [4] and not await rig.store.sweeps.servers(float("inf"))


async def test_the_sweep_reaches_the_oldest_message_however_often_the_bot_restarts(monkeypatch):
    monkeypatch.setattr(offline_changes, "_ROUND_SECONDS", 0)  # One page between two restarts.
    async with new_rig() as rig:
        await changed_while_away(rig, 45)
        for _ in range(6):
            await rig.reconnect()
        assert canaries(" ".join(await rig.held())) == ["zq1x"]
        monkeypatch.undo()
        await offline_changes.sweep(rig.core, rig.platform)
        assert not await rig.store.sweeps.servers(float("inf"))


async def test_a_deleted_later_part_of_a_reply_takes_the_reply():
    async with new_rig() as rig:
        rig.model.reply = lambda request: "A long answer. " * 200
        await rig.say("Tell me")
        rig.platform.gone.add([*rig.platform.posts][1])
        await rig.reconnect()
        assert (await rig.store.history.held([GENERAL.session]))[0] == 1


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_reply_stands_only_if_the_message_that_it_repeats_does(deleted):
    async with new_rig() as rig:
        source = await rig.say("I like zq1x", RANDOM, addressed=False)
        rig.model.reply = lambda request: "You like zq1x."
        await rig.say("What do I like?")
        await rig.command("strategy window")
        rig.platform.gone.update([source.id] if deleted else [])
        await rig.reconnect(sweep=False)
        assert canaries(await rig.ask("Say that again")) == ([] if deleted else ["zq1x"])


@pytest.mark.parametrize("strategy", ["summary", "graph"])
async def test_background_work_sends_nothing_that_was_deleted_while_the_bot_was_away(strategy):
    async with new_rig(default_strategy=strategy, default_tokens=300) as rig:
        _, deleted = [await rig.say(forgetting.sentence([f"zq{n}x"]), addressed=False) for n in (1, 2)]
        for number in range(40):
            await rig.say(f"Remark {number} on the weather", by=JOON, addressed=False)
        sent = []
        rig.model.derive = lambda request: sent.append(text_of(request)) or forgetting.derived(request)
        rig.platform.gone.add(deleted.id)
        await rig.reconnect(sweep=False)
        await rig.work()
        assert set(canaries(" ".join(sent))) == {"zq1x"}


@pytest.mark.parametrize("now", ["as it was", "bare", "blank"])
async def test_a_title_and_a_file_go_once_the_platform_shows_the_message_without_them(now):
    async def read():
        return b"zq3x"

    async with new_rig() as rig:
        root = await rig.say("zq1x", addressed=False, attachments=(Attachment("a.txt", "text/plain", 4, read),))
        await rig.service.edited(GENERAL, titled := replace(root.with_title("zq2x"), naming=Naming(JOON.id, rig.now)))
        rig.platform.edits[root.id] = titled if now == "as it was" else replace(root, attachments=())
        rig.platform.blank.update([root.id] if now == "blank" else [])
        await rig.reconnect()
        assert set(canaries(" ".join(await rig.held()))) == ({"zq1x"} if now == "bare" else {"zq1x", "zq2x", "zq3x"})


async def test_a_root_loses_the_name_of_a_thread_that_was_deleted_while_the_bot_was_away():
    async with new_rig() as rig:
        root = await rig.say("zq1x", addressed=False)
        await rig.service.edited(GENERAL, replace(root.with_title("zq2x"), naming=Naming(JOON.id, rig.now)))
        await rig.reconnect(sweep=False)
        assert canaries(await rig.ask("Hello")) == ["zq1x"]


@pytest.mark.parametrize("deleted", [False, True])
async def test_notes_go_with_a_deleted_channel_and_stay_where_the_bot_cannot_read(deleted):
    async with new_rig() as rig:
        await rig.command("remember zq1x")
        rig.platform.gone_places.add(GENERAL)
        rig.platform.failure = None if deleted else NoSuchChannelError("It is private")
        await rig.reconnect()
        assert ("zq1x" in await rig.ask("Hello")) != deleted


async def test_a_deleted_match_leaves_its_room_to_the_next_best():
    async with new_rig(default_tokens=300) as rig:
        matches = [
            await rig.say(
                f"The locker code is zq{n}x. " + "So it goes. " * 25,
                Place(f"{GENERAL.server}:{n}", RANDOM.session),
                addressed=False,
            )
            for n in (71, 72, 73)
        ]
        first = set(canaries(await rig.ask("What is the locker code?")))
        rig.platform.gone.update(one.id for one in matches if first & set(canaries(one.text)))
        await rig.reconnect(sweep=False)
        second = set(canaries(await rig.ask("What is the locker code?")))
        assert first and second and first.isdisjoint(second)
