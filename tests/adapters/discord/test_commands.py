"""`/memory`, its buttons, and `@bot !memory`."""

import asyncio
import gc
from dataclasses import replace
from datetime import timedelta

import discord
import pytest

from adapters.discord import answers, interactions
from bot.commands import spec
from bot.domain.audience import Membership
from bot.domain.commands import Answer, Button, Call, File
from bot.domain.errors import StorageError
from bot.domain.messages import Author
from tests.fakes.fake_discord import SEND_MESSAGES, SUPPRESS_EMBEDS
from tests.fakes.world import shown

OFFER = Answer("That would erase 3 messages.", button=Button("Wipe", "wipe here confirm"))


def membership(rig, member):
    return Membership(member.admin, roles=frozenset([str(int(rig.fake.server) + 1)] * member.admin))


async def test_every_subcommand_is_offered_with_its_choices(live):
    for slash in ("memory", "knowledge"):
        offered = [sub["name"] for sub in live.fake.commands[slash].get("options", [])]
        assert offered == [one.name for one in spec.commands(slash)]
    assert not live.fake.command(live.general, live.ada, "strategy", {"value": "nonsense"})


async def test_a_slash_command_carries_its_place_options_and_rights(live):
    thread, dm = live.fake.rootless_thread(live.general, private=True), live.fake.dm(live.mina)
    live.fake.archive(thread)
    cases = [(live.general, live.ada, True), (thread, live.mina, False), (dm, live.mina, True)]
    for number, (where, member, is_admin) in enumerate(cases, 1):
        live.fake.command(where, member, "k", {"value": 0, "scope": "channel"})
        assert (await live.posted(number))[-1].only_for is member
        place, caller = live.place(where, where is thread), Author(member.id, member.name)
        options, rights = {"value": 0, "scope": "channel"}, None if where is dm else membership(live, member)
        assert live.seen["command"][-1] == Call(place, caller, is_admin, "k", options, membership=rights)


async def test_a_command_is_acknowledged_before_the_core_answers(live):
    release = asyncio.Event()
    live.core.before = lambda name: release.wait()
    live.fake.command(live.general, live.mina, "remember", {"text": f"see <#{live.random.id}>"})
    await live.until(lambda: live.fake.posts)
    release.set()
    [post] = await live.posted()
    assert post.drafts == ["", "Done, as asked."] and live.seen["command"][0].options == {"text": "see #random"}


async def test_values_are_suggested_for_the_chosen_setting(live):
    typing = live.fake.autocomplete(live.general, live.ada, "set", {"setting": "timezone", "value": "seou"})
    assert await live.until(lambda: typing.choices) == ["Asia/Seoul"]


@pytest.mark.parametrize(("lines", "posts"), [(400, 3), (3000, 2)])
async def test_a_long_answer_is_split_or_attached_and_stays_private_and_quiet(live, lines, posts):
    live.core.answer = Answer("\n".join(f"@here {number:04}" for number in range(lines)))
    live.fake.command(live.general, live.ada, "audit", {})
    sent = await live.posted(posts)
    assert set(live.core.answer.text.splitlines()) <= set(shown(sent).splitlines())
    assert all(post.only_for is live.ada and post.wire["flags"] & SUPPRESS_EMBEDS and not post.pings for post in sent)


async def test_a_file_too_large_for_discord_comes_in_whole_lines(live, monkeypatch):
    monkeypatch.setattr(answers, "FILE_BYTES", 20)
    live.core.answer = Answer("Your data", files=(File("data.jsonl", "수영 1\n".encode() * 5),))
    live.fake.command(live.general, live.mina, "export", {})
    assert [post.files for post in await live.posted(3)] == [["수영 1\n" * 2], ["수영 1\n" * 2], ["수영 1\n"]]


async def test_an_announcement_is_public_and_its_failure_is_told(live):
    live.core.answer = Answer("Set.", announcement="I now store every message here.")
    live.fake.command(live.general, live.ada, "set", {"setting": "listen", "value": "all"})
    posts = await live.posted(2)
    assert {post.text: post.only_for for post in posts} == {"Set.": live.ada, live.core.answer.announcement: None}
    live.fake.deny_bot(live.general, SEND_MESSAGES)
    live.fake.command(live.general, live.ada, "set", {"setting": "listen", "value": "all"})
    assert "Send Messages" in (await live.posted(3))[-1].text


async def test_a_command_that_fails_is_still_answered(live):
    async def fail(name):
        raise StorageError("the disk is full")

    live.core.before = fail
    live.fake.command(live.general, live.ada, "show", {})
    assert "failed" in (await live.posted())[0].text


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("still_admin", [True, False])
async def test_a_button_acts_in_the_first_place_with_present_rights_even_after_a_restart(live, typed, still_admin):
    thread, live.core.answer = live.fake.rootless_thread(live.general), OFFER
    if typed:
        live.fake.say(thread, live.ada, "!memory wipe", "bot")
    else:
        live.fake.command(thread, live.ada, "wipe", {})
    [offer] = await live.posted()
    await live.stop()
    await live.start()
    live.ada.admin, live.core.answer = still_admin, Answer("Wiped.")
    live.fake.press(offer, live.ada)
    assert (await live.posted(2))[1].only_for is live.ada and live.fake.buttons(offer) == []
    call = Call(live.place(thread), Author(live.ada.id, "Ada"), still_admin, "wipe here confirm")
    assert live.seen["command"][1] == replace(call, membership=membership(live, live.ada))


@pytest.mark.parametrize("fault", ["old", "unknown", "left"])
async def test_a_stale_button_gets_a_word_and_does_nothing(live, monkeypatch, fault):
    live.core.answer = OFFER
    live.fake.say(live.general, live.ada, "!memory wipe", "bot")
    [offer] = await live.posted()
    if fault == "old":
        monkeypatch.setattr(interactions, "BUTTON_LIFE", timedelta(seconds=-1))
    if fault == "left":
        del live.fake.members[live.ada.id]
    live.fake.press(offer, live.ada, custom_id="other" if fault == "unknown" else "")
    assert "nothing was changed" in (await live.posted(2))[1].text.lower() and len(live.seen["command"]) == 1


async def test_offered_buttons_take_no_memory(live):
    live.core.answer = OFFER
    for _ in range(5):
        live.fake.command(live.general, live.ada, "wipe", {})
    await live.posted(5)

    def no_views():
        gc.collect()
        return not any(type(thing) is discord.ui.View for thing in gc.get_objects())

    await live.until(no_views)


async def test_a_typed_command_is_a_call_and_never_a_message(live):
    fake, live.core.answer = live.fake, Answer("The commands", private=False)
    fake.say(live.general, fake.member("Other", bot=True), "!memory wipe confirm", "bot")
    fake.say(live.general, live.ada, "!memory wipe confirm")
    message = fake.say(live.general, live.ada, "!Memory k 4", "role")
    [post] = await live.posted()
    in_dm = fake.say(fake.dm(live.mina), live.mina, "!memory")
    await live.posted(2)
    assert post.place is live.general and live.seen["receive"] == []
    assert live.seen["command"] == [
        Call(
            live.place(live.general),
            Author(live.ada.id, "Ada"),
            True,
            "k 4",
            message_id=message.id,
            membership=membership(live, live.ada),
        ),
        Call(live.place(in_dm.place), Author(live.mina.id, "Mina"), True, "", message_id=in_dm.id),
    ]


async def test_a_private_answer_goes_by_dm_or_not_at_all(live):
    live.core.answer = Answer("Your secrets", files=(File("data.txt", b"secret"),))
    live.fake.closed_dms.add(live.joon)
    live.fake.say(live.general, live.mina, "!memory export", "bot")
    [post] = await live.posted()
    assert (post.place, post.files) == (live.fake.dm(live.mina), ["secret"]) and not live.seen["command"][0].is_admin
    live.fake.say(live.general, live.joon, "!memory export", "bot")
    word = (await live.posted(2))[1]
    assert word.place is live.general and "DM" in word.text and "secret" not in shown([word])


async def test_a_public_answer_goes_by_dm_where_the_bot_may_not_post(live):
    live.core.answer = Answer("The commands", private=False)
    live.fake.deny_bot(live.general, SEND_MESSAGES)
    live.fake.say(live.general, live.mina, "!memory help", "bot")
    assert (await live.posted())[0].place is live.fake.dm(live.mina)


async def test_an_answer_that_outlasts_its_interaction_goes_by_dm(live):
    async def command(call):
        live.fake.tokens_expired = True
        await call.progress("Reading")
        return Answer("Your secrets", files=(File("data.txt", b"secret"),))

    live.core.command = command
    live.fake.command(live.general, live.mina, "ask", {"text": "What?"})
    post = (await live.posted())[-1]
    assert (post.place, post.text, post.files) == (live.fake.dm(live.mina), "Your secrets", ["secret"])


async def test_a_file_alone_replaces_the_progress(live):
    async def command(call):
        await call.progress("Reading")
        return Answer("", files=(File("data.txt", b"secret"),))

    live.core.command = command
    live.fake.command(live.general, live.mina, "export", {})
    await live.until(lambda: "secret" in shown(live.fake.posts))
    assert [post.drafts for post in live.fake.posts] == [["", "Reading", ""]]


async def test_a_command_does_not_overtake_a_message_that_waits_for_a_new_session(rig):
    release = asyncio.Event()
    rig.core.before = lambda name: release.wait() if name == "connected" else asyncio.sleep(0)
    rig.launch()
    await rig.until(lambda: rig.fake.connections and rig.fake.commands_ready)
    rig.fake.say(rig.general, rig.mina, "A secret", "bot")
    rig.fake.command(rig.general, rig.ada, "wipe", {})
    await rig.until(lambda: rig.fake.posts)
    await rig.reader.latest(rig.place(rig.general), 1)  # This round trip gives the command time to run.
    release.set()
    await rig.posted()
    assert [name for name in rig.core.order if name in ("receive", "command")] == ["receive", "command"]
