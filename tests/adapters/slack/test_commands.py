"""How commands reach the core, and who sees their answers."""

import asyncio
import re

import pytest

from bot.domain.commands import Answer, Button, File
from tests.fakes.adapter_rig import until
from tests.fakes.world import shown


async def answered(rig, start):
    """Runs `start`, and returns the call that the core got and the first post that followed."""
    before = len(rig.slack.posts)
    start()
    post = (await until(lambda: rig.slack.posts[before:]))[0]
    return rig.seen["command"][-1], post


async def slash(rig, member, text="show"):
    return await answered(rig, lambda: rig.slack.command(rig.general, member, text, {}))


async def typed(rig, place, member, markup="!memory show"):
    return await answered(rig, lambda: rig.slack.send(place, member, f"{rig.mention} {markup}"))


async def test_a_slash_command_covers_the_channel_and_is_answered_to_its_caller_alone(rig):
    rig.core.answer = Answer("Done.", private=False)
    call, post = await slash(rig, rig.ada, "remember a < b && c")
    assert (call.place, call.words, call.with_threads) == (rig.place(rig.general), "remember a < b && c", True)
    assert (call.caller.name, call.is_admin, call.message_id) == ("Ada", True, None)
    assert (post.text, post.only_for) == ("Done.", rig.ada)


async def test_a_typed_command_runs_once_and_never_enters_the_history(rig, slack):
    thread = rig.thread()
    call, post = await typed(rig, thread, rig.mina, "!memory forget <https://a.test/?b=1&amp;c=2>")
    await rig.flush()
    assert rig.seen["command"] == [call]
    assert (call.place, call.words, call.with_threads) == (rig.place(thread), "forget https://a.test/?b=1&c=2", False)
    assert (call.is_admin, call.message_id) == (False, slack.history(thread)[0].id)
    assert (post.place, post.only_for) == (thread, rig.mina)
    assert [new.said.text for new in rig.seen["receive"]] == ["Something new"]


async def test_at_top_level_it_means_the_channel_and_a_public_answer_goes_in_its_thread(rig, slack):
    rig.core.answer = Answer("See https://a.test", private=False)
    call, post = await typed(rig, rig.general, rig.mina)
    assert (call.place, call.with_threads) == (rig.place(rig.general), True)
    assert (post.place.id, post.only_for) == (call.message_id, None)
    assert slack.called("chat.postMessage")[0]["unfurl_links"] is False


async def test_rights_are_read_afresh_for_each_command(rig, slack):
    assert (await slash(rig, rig.ada))[0].is_admin
    rig.ada.admin = False
    assert not (await slash(rig, rig.ada))[0].is_admin
    slack.extras[rig.ada.id]["is_owner"] = True
    assert (await slash(rig, rig.ada))[0].is_admin


async def test_another_organisations_admin_is_no_admin_here(rig, slack):
    call, _ = await typed(rig, slack.shared_channel("partners"), slack.outsider("Olu", admin=True))
    assert not call.is_admin


async def test_when_rights_cannot_be_read_only_members_commands_run(rig, slack):
    slack.faults["users.info"] = [500] * 4
    slack.command(rig.general, rig.ada, "wipe", {})
    assert "try again" in (await until(lambda: slack.posts))[0].text
    assert rig.seen["command"] == []
    call, _ = await slash(rig, rig.ada, "opt-out")
    assert (call.caller.id, call.is_admin) == (rig.ada.id, False)


async def test_a_slow_command_is_acknowledged_and_does_not_stall_its_channel(rig, slack):
    gate = asyncio.Event()

    async def hold_commands(name):
        if name == "command":
            await gate.wait()

    rig.core.before = hold_commands
    slack.command(rig.general, rig.mina, "forget-me", {"confirm": True})
    await rig.received(slack.say(rig.general, rig.joon, "Hello"))
    assert "slash_commands" in [envelope["type"] for envelope in slack.acknowledged]
    gate.set()
    await until(lambda: slack.posts)


@pytest.mark.parametrize("is_member", [True, False])
async def test_an_answer_longer_than_a_response_url_takes_arrives_whole_and_private(rig, slack, is_member):
    words = [f"w{number:05}" for number in range(10_000)]
    rig.core.answer = Answer(" ".join(words))
    slack.faults["chat.postEphemeral"] = [] if is_member else ["channel_not_found"] * 9
    await slash(rig, rig.ada)
    await until(lambda: words[-1] in shown(slack.posts))
    assert re.findall(r"w\d+", shown(slack.posts)) == words
    assert all(post.only_for is rig.ada or post.place is slack.dm(rig.ada) for post in slack.posts)
    assert not [refusal for refusal in slack.refused if "used_url" in refusal]


async def test_files_go_to_the_callers_dm_with_a_pointer(rig, slack):
    rig.core.answer = Answer("Yours.", files=(File("mina.txt", "수영".encode()),))
    await slash(rig, rig.mina)
    upload, pointer = await until(lambda: len(slack.posts) == 2 and slack.posts)
    assert (upload.place, upload.files) == (slack.dm(rig.mina), ["수영"])
    assert pointer.only_for is rig.mina
    assert "`mina.txt` in a direct message" in pointer.text


async def test_a_file_that_cannot_be_sent_is_owned_up_to(rig, slack):
    rig.core.answer = Answer("Yours.", files=(File("mina.txt", b"x"),))
    slack.faults["files.getUploadURLExternal"] = ["file_uploads_disabled"]
    assert "file_uploads_disabled" in (await slash(rig, rig.mina))[1].text


@pytest.mark.parametrize("in_thread", [True, False])
async def test_a_button_calls_in_its_place_with_the_rights_of_the_moment(rig, slack, in_thread):
    rig.core.answer = Answer("Sure?", button=Button("Wipe", "wipe here confirm"))
    first, post = await (typed(rig, rig.thread(), rig.ada) if in_thread else slash(rig, rig.ada))
    rig.ada.admin, rig.core.answer = False, Answer("Admins only.")
    slack.press(post, rig.ada)
    await until(lambda: post.text == "Admins only.")
    pressed = rig.seen["command"][-1]
    assert (pressed.place, pressed.with_threads) == (first.place, first.with_threads)
    assert (pressed.words, pressed.is_admin, pressed.message_id) == ("wipe here confirm", False, None)


@pytest.mark.parametrize("faults", [[], ["not_in_channel"]])
async def test_an_announcement_is_for_all_to_see(rig, slack, faults):
    rig.core.answer = Answer("Done.", announcement="I now listen to <!channel> everything.")
    slack.faults["chat.postMessage"] = faults
    await slash(rig, rig.ada)
    public, private = await until(lambda: len(slack.posts) == 2 and slack.posts)
    assert (public.place, public.only_for, public.pings) == (rig.general, None, set())
    assert (private.text, private.only_for) == ("Done.", rig.ada)
